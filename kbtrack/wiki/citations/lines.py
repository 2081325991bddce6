"""Citations of lines: what became of their code, and the edits that follow it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from kbtrack.code.fate import Fate
from kbtrack.code.files import FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.support.errors import SourceError
from kbtrack.support.words import count, listing
from kbtrack.wiki.citations.dating import Dating, context_of
from kbtrack.wiki.citations.files import (
    FileChooser,
    candidates,
    is_plainly_vllms,
    nearly,
    respelt_path,
)
from kbtrack.wiki.citations.ledger import NO_REVISION
from kbtrack.wiki.citations.model import Citation, CitationFate, LedgerEntry, Replacement
from kbtrack.wiki.citations.reading import NoteReading, citation
from kbtrack.wiki.citations.revisions import NotAtHandError
from kbtrack.wiki.citations.spelling import Range, WrittenPath, respelt


class _UnplacedError(Exception):
    def __init__(self, fate: CitationFate, evidence: str) -> None:
        self.fate, self.evidence = fate, evidence


@dataclass
class _Followed:
    written: WrittenPath
    lines: Range
    citation: Citation
    then: CodeIndex | None = None
    was: FileLines | None = None
    destination: FileLines | None = None
    """Where it only moved to, unless its text ties it to a revision."""


def _evidence(fate: Fate, was: FileLines, name: str | None, then: str) -> str:
    inside = f" ({fate.name})" if fate.name else ""
    if fate.kind == "same":
        return f"{was}{inside} is as at {then}."
    if fate.kind == "moved":
        return f"It moved from {was} at {then} to {fate.place}{inside}."
    if fate.kind == "changed":
        return f"The code at {was} changed since {then}. It is now at {fate.place}{inside}."
    gone = f"The code at {was}{f' ({name})' if name else ''} was there at {then}; now it is gone"
    if fate.place and fate.name == name:
        return f"{gone} from {name}, which is at {fate.place}."
    return f"{gone}." + (f" Likely now {fate.name} at {fate.place}." if fate.place else "")


class LineCitations:
    def __init__(
        self, reading: NoteReading, chooser: FileChooser, paths: Sequence[WrittenPath]
    ) -> None:
        self._reading, self._chooser, self._paths = reading, chooser, paths
        self._dating = Dating(reading, chooser, paths)

    def __iter__(self) -> Iterator[Citation]:
        chains: list[list[_Followed]] = []
        for written in self._paths:
            chains += [] if written.goes_on else [[]]
            if written.ranges and not written.is_foreign:
                context = context_of(written)
                followed = (self._follow(written, lines, context) for lines in written.ranges)
                chains[-1] += filter(None, followed)
        for chain in chains:
            yield from self._with_edits(chain)

    def _follow(self, written: WrittenPath, lines: Range, context: str) -> _Followed | None:
        reading = self._reading
        span = written.span[0] if lines is written.ranges[0] else lines.span[0], lines.span[1]
        record = None if written.revision else self._dating.recorded(written, lines, context)
        name = written.revision or (record.revision if record else None)
        try:
            if name is None:
                name = self._dating.inferred(written, lines)
            elif name == NO_REVISION:
                name = reading.note.since
            if name is None:
                raise NotAtHandError(NO_REVISION, "The note's stamp leads to no revision.")
            then = reading.code.at(name)
            if (was := self._place(then, written, lines, record)) is None:
                return None
            fate = self._fate(then, was, written.revision is not None)
        except SourceError as error:
            reading.missed(error)
            if not self._may_be_vllms(written):
                return None
            failure = _UnplacedError("unavailable", f"Its lines can't be read. {error}")
        except _UnplacedError as error:
            failure = error
        else:
            cited = self._citation(written, span, then, was, fate)
            if written.revision:
                return _Followed(written, lines, cited, then, was)
            cited = replace(cited, record=LedgerEntry(str(was), then.name, context))
            # The ledger can't tell two trees of one name apart.
            destination = None if then.name == reading.now.name else _destination(fate, lines)
            return _Followed(written, lines, cited, then, was, destination)
        usual = reading.code.pin if reading.is_seen else reading.note.since
        record = record or LedgerEntry(
            f"{written.path}:{lines}", name or usual or NO_REVISION, context
        )
        cited = citation("lines", written.fragment, span, failure.fate, failure.evidence)
        return _Followed(
            written, lines, replace(cited, record=None if written.revision else record)
        )

    def _may_be_vllms(self, written: WrittenPath) -> bool:
        if is_plainly_vllms(written) or written.path.startswith("csrc/"):
            return True
        try:
            known = candidates(self._reading.now, written.path)
            return bool(known) and not self._chooser.is_authors(written.head or written)
        except SourceError:
            return False

    def _place(
        self, then: CodeIndex, written: WrittenPath, lines: Range, record: LedgerEntry | None
    ) -> FileLines | None:
        """None for lines of someone else's file."""
        head = written.head or written
        paths = candidates(then, head.path)
        if not paths:
            near = nearly(then, head.path) if is_plainly_vllms(head) else None
            if near and not written.goes_on:
                absent = f"vLLM {then.name} has no {head.path}. Did you mean {near}?"
                raise _UnplacedError("wrong", absent)
            return None
        if self._chooser.is_authors(head):
            return None
        on_record = record.cited.rpartition(":")[0] if record else None
        paths = [on_record] if on_record in paths else self._chooser.choose(then, head, paths)
        if len(paths) > 1:
            raise _UnplacedError(
                "unresolved",
                f"{head.path} is ambiguous at {then.name}; write {listing(paths, 4, 'or')}.",
            )
        file = then.file(paths[0])
        if file is None or file.is_binary:
            raise _UnplacedError("unresolved", f"{paths[0]} is a binary file, which has no lines.")
        if not 0 < lines.first <= lines.last:
            raise _UnplacedError("unresolved", f"{lines} is no range of lines.")
        if lines.last > file.length:
            # With a short path, it may be another project's file of that name.
            sure = lines.first > file.length and head.path == file.path and not written.goes_on
            raise _UnplacedError(
                "wrong" if sure else "unresolved",
                f"{file.path} has {count(file.length, 'line')} at {then.name}, "
                f"so {lines} is past its end.",
            )
        return FileLines(file.path, lines.first, lines.last)

    def _fate(self, then: CodeIndex, was: FileLines, is_tied: bool) -> Fate:
        """A change counts only if it came after the note's stamp."""
        code, stamp = self._reading.code, self._reading.note.stamp
        fate = code.succession(then, code.now).lines(was)
        if fate.kind == "changed" or (fate.kind == "gone" and is_tied):
            for stamped in self._reading.at_hand(stamp if stamp != then.name else None):
                seen = code.succession(then, stamped).lines(was)
                if seen.kind == "gone" == fate.kind:
                    return Fate("same", None)
                if seen.kind == "changed" and seen.place:
                    since = code.succession(stamped, code.now).lines(seen.place)
                    if since.kind in ("same", "moved"):
                        return Fate("moved", since.place, since.name, fate.hunk)
        return fate

    def _citation(
        self,
        written: WrittenPath,
        span: tuple[int, int],
        then: CodeIndex,
        was: FileLines,
        fate: Fate,
    ) -> Citation:
        fragment, file = written.fragment, then.file(was.path)
        around = file.around(was.first, was.last) if file and fate.kind == "gone" else []
        name = around[0].name if around else None
        evidence = _evidence(fate, was, name, then.name)
        if fate.kind in ("same", "moved"):
            if fate.hunk or fate.place is None:
                where = f" It is now at {fate.place}." if fate.place else ""
                evidence = f"{was} of {then.name} had changed by the note's stamp.{where}"
            kind = "same" if fate.place == was else fate.kind
            return citation("lines", fragment, span, kind, evidence, fate.place, symbol=fate.name)
        is_gone = fate.kind == "gone"
        return citation(
            *("lines", fragment, span, fate.kind, evidence, was if is_gone else fate.place),
            # A link to a commit still leads to the code.
            status="review" if written.revision else None,
            symbol=name if is_gone else fate.name,
            hunk=fate.hunk,
            commit=self._reading.code.culprits(then).of_lines(was, None if is_gone else fate.place),
        )

    def _with_edits(self, chain: list[_Followed]) -> Iterator[Citation]:
        """Lines that share a path may part ways, and then each needs its own."""
        head = (chain[0].written.head if chain[0].written.goes_on else None) if chain else None
        current, mover = head.path if head else None, None
        edits: dict[int, list[Replacement]] = {}
        for index, followed in enumerate(chain):
            written, lines, to = followed.written, followed.lines, followed.destination
            offset, path = written.fragment.start, written.path
            if to and followed.then and followed.was:
                path = respelt_path(
                    followed.then, self._reading.now, path, followed.was.path, to.path
                )
                old = written.fragment.text[slice(*lines.span)]
                if (to.first, to.last) != (lines.first, lines.last):
                    new = respelt(old, to.first, to.last, written.is_link)
                    edits[index] = [(offset + lines.span[0], offset + lines.span[1], new)]
            mover = index if path != written.path else mover
            is_first = lines is written.ranges[0]
            if path != (written.path if is_first and not written.goes_on else current or path):
                span = written.span if is_first else (lines.span[0], lines.span[0])
                text = path if is_first else f" {path}:"
                owner = index if to or mover is None else mover
                edits.setdefault(owner, []).append((offset + span[0], offset + span[1], text))
            current = path
        for index, followed in enumerate(chain):
            cited, to = followed.citation, followed.destination
            if to and cited.record:
                mended = LedgerEntry(str(to), self._reading.now.name, cited.record.context)
                cited = replace(cited, record_if_mended=mended)
            yield replace(cited, edits=_joined(edits.get(index, [])))


def _destination(fate: Fate, lines: Range) -> FileLines | None:
    if fate.kind != "moved" or fate.place is None:
        return None
    # One line that was rewrapped is still cited by where it starts.
    return fate.place._replace(last=fate.place.first) if lines.first == lines.last else fate.place


def _joined(edits: list[Replacement]) -> tuple[Replacement, ...]:
    joined: list[Replacement] = []
    for start, end, text in sorted(edits):
        if joined and joined[-1][1] == start:
            start, _, before = joined.pop()
            text = before + text
        joined.append((start, end, text))
    return tuple(joined)
