"""Values followed over releases and commits, and the commits behind changes."""

from kbtrack.drift.history.blame import blame_diff, breaking_commit
from kbtrack.drift.history.follow import History, ValueChange, history

__all__ = ["History", "ValueChange", "blame_diff", "breaking_commit", "history"]
