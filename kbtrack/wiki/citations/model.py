"""The text that is searched for citations, and what became of each one."""

from __future__ import annotations

from typing import Literal, NamedTuple

import msgspec

CitationKind = Literal[
    "lines", "path", "name", "variable", "flag", "method", "pin", "message", "excerpt"
]
CitationFate = Literal["same", "moved", "changed", "gone", "wrong", "unresolved", "unavailable"]
"""Wrong was never right. Unresolved can't be placed, and unavailable not in this run."""
CitationStatus = Literal["holds", "review", "broken", "unknown"]
Span = tuple[int, int]
Replacement = tuple[int, int, str]


class Fragment(NamedTuple):
    """A sentence, a row of a table, or the content of a fenced block."""

    start: int
    text: str
    """As long as it is in the note, with what is not to be read blanked."""
    paragraph: int
    language: str | None = None
    """None for prose. For a block its info string, which may be empty."""


class CitingNote(NamedTuple):
    path: str
    fragments: tuple[Fragment, ...]
    since: str | None
    """The revision that it is compared with. None if its stamp leads to none."""
    stamp: str | None
    """The same, but None if it has no stamp of its own."""


class LedgerEntry(NamedTuple):
    """The revision that a citation is true to."""

    cited: str
    """A path with its lines, a path, or a name."""
    revision: str
    context: str = ""
    """A digest of the words around it, which tells equal citations apart."""


class Citation(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: CitationKind
    start: int
    end: int
    text: str
    fate: CitationFate
    status: CitationStatus
    evidence: str
    hunk: str = ""
    commit: str | None = None
    """The commit that changed or removed it."""
    edits: tuple[Replacement, ...] = ()
    """They mend it, all together."""
    file: str | None = None
    line: int | None = None
    end_line: int | None = None
    symbol: str | None = None
    """These four say where it is now, or for what is gone, where it was."""
    record: LedgerEntry | None = None
    record_if_mended: LedgerEntry | None = None

    @property
    def basis(self) -> Literal["checked", "unchanged"]:
        """That cited code is still there doesn't show that the sentence about it is true."""
        return "checked" if self.status == "broken" else "unchanged"

    @property
    def nodes(self) -> list[str]:
        if self.kind == "variable":
            return [f"variable:{self.text}"]
        definition = [f"definition:{self.file}::{self.symbol}"] if self.symbol else []
        return [f"file:{self.file}", *definition] if self.file else []


class Followed(msgspec.Struct):
    """A note's citations, with what they rest on besides the note and vLLM's source."""

    citations: list[Citation]
    absent: list[str] = []
    """The revisions that were asked for in vain."""
    own_files: dict[str, bool] = {}
    """Whether the author has a file, for each path from the root that was looked for."""
    lacks_files: bool = False
