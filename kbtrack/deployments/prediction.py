"""The former place of `is_ungated`, until the site imports it from the new one."""

from kbtrack.deployments.checkpoints.prediction import is_ungated

__all__ = ["is_ungated"]
