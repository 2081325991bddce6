"""A stamp and the revision checked, with all that is worked out once for the two."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from kbtrack.wiki.claims.memory import memory_of
from kbtrack.wiki.prose.gates import Gates
from kbtrack.wiki.prose.lexicon import Lexicon
from kbtrack.wiki.prose.outcomes import Outcomes
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.drift.diff import Diff

T = TypeVar("T")
_CODE = ("**/*.toml",)
"""What decides a remembered answer, besides the code that the memory itself knows of."""


@cache
def _code_digest() -> str:
    top = Path(__file__).parents[2]
    files = sorted(path for pattern in _CODE for path in top.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


class Sources:
    """Questions that need a revision's source. The answers are kept between runs."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def recall(self, rev: str, question: Sequence[object], work: Callable[[], T]) -> T:
        return memory_of(self._workspace, rev).recall(["prose", _code_digest(), *question], work)

    def has_word(self, rev: str, word: str) -> bool:
        """Whether a name occurs anywhere, tracked or not."""

        def work() -> bool:
            wanted = word.encode()
            whole = re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(wanted))
            files = self._workspace.source(rev).scan([word])
            return any(wanted in data and whole.search(data) for data in files.values())

        return self.recall(rev, ["word", word], work)


class Revisions:
    def __init__(self, workspace: Workspace, sources: Sources, stamp: str, rev: str) -> None:
        self.workspace, self.sources = workspace, sources
        self.stamp, self.rev = stamp, rev
        self.old, self.new = workspace.snapshot(stamp), workspace.snapshot(rev)
        self.same = self.old.revision.digest == self.new.revision.digest
        self.lexicon = Lexicon(self.old, self.new)
        self.gates = Gates(self.old, self.new, workspace.catalog)
        self.outcomes = Outcomes(workspace, self.lexicon, stamp, rev)

    @property
    def then(self) -> str:
        return self.old.revision.name

    @property
    def now(self) -> str:
        return self.new.revision.name

    @cached_property
    def releases(self) -> list[str]:
        """The version numbers by which a sentence can name the revision checked."""
        return re.findall(r"^\d+\.\d+", self.new.revision.version or "")

    @cached_property
    def diff(self) -> Diff:
        from kbtrack.drift.diff import compare

        return compare(self.old, self.new)

    @cached_property
    def diff_under_settings(self) -> Diff:
        from kbtrack.drift.diff import diff_revisions

        return diff_revisions(self.workspace, self.stamp, self.rev)
