"""Values followed over releases and commits, and the commits behind changes."""

from kbtrack.drift.history.blame import blame_diff, commit_that_broke
from kbtrack.drift.history.follow import History, ValueChange, follow

__all__ = ["History", "ValueChange", "blame_diff", "commit_that_broke", "follow"]
