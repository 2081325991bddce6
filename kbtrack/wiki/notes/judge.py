"""Checks one note's claims, sentences and form against a revision."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kbtrack.drift.history import breaking_commit
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_definitions
from kbtrack.support.errors import InputError, KbtrackError
from kbtrack.wiki.claims import ClaimResult, Claims
from kbtrack.wiki.notes.markers import Generated
from kbtrack.wiki.notes.model import Claim, Coverage, Item, Mention, Note, NoteResult, Notice, Stamp
from kbtrack.wiki.notes.options import check_names, parse_options
from kbtrack.wiki.notes.stamps import Stamps
from kbtrack.wiki.notes.text import Edit
from kbtrack.wiki.prose import Prose, SentenceResult
from kbtrack.workspace.workspace import Workspace


def form_item(note: Note, start: int, message: str) -> Item:
    """A fault in the line that holds an offset."""
    line = note.content.line_at(start)
    start, end = note.content.lines[line - 1]
    return Item("form", line, start, end, note.quote(start, end), "unknown", message, mistake=True)


def block_fault(workspace: Workspace, snapshot: Snapshot, block: Generated) -> str | None:
    """What is wrong with a block's header. One that has been filled once was no typing mistake."""
    try:
        options = parse_options(block.header)
        if not block.written_for_header:
            check_names(workspace, snapshot, options)
    except InputError as error:
        return str(error)
    return None


def _form_items(workspace: Workspace, snapshot: Snapshot, note: Note) -> Iterator[Item]:
    yield from (form_item(note, error.start, error.message) for error in note.errors)
    for block in note.blocks:
        if fault := block_fault(workspace, snapshot, block):
            yield form_item(note, block.start, fault)
        if block.edited:
            message = (
                "This generated block was edited by hand, so it is not rewritten. Move your text "
                "out of it and run `kbtrack update --force`."
            )
            yield replace(form_item(note, block.start, message), status="review")


def _coverage(note: Note, items: Sequence[Item], read: Sequence[SentenceResult]) -> Coverage:
    outright = {item.start for item in items if item.kind == "checked"}
    checked = {index for claim in note.claims for index in claim.backs}
    checked.update(i for i, sentence in enumerate(note.sentences) if sentence.start in outright)
    watched = len({i for i, own in enumerate(read) if own.mentions or own.items} - checked)
    return Coverage(len(checked), watched, len(note.sentences) - len(checked) - watched)


class Judge:
    def __init__(self, workspace: Workspace, rev: str, blame: bool = True) -> None:
        self.workspace, self.blame = workspace, blame
        self.snapshot = workspace.snapshot(rev)
        self.rev = self.snapshot.revision.name
        self.stamps = Stamps(workspace, workspace.pin or self.rev)
        self._claims, self._prose = Claims(workspace), Prose(workspace)
        self._unavailable: dict[str | None, str | None] = {None: None, self.rev: None}
        self._commits: dict[tuple[str, str], str | None] = {}
        self._named: dict[str, tuple[str, str, str | None]] = {}

    def _why_unavailable(self, stamp: str | None) -> str | None:
        if stamp not in self._unavailable:
            try:
                self.workspace.snapshot(stamp)
                self._unavailable[stamp] = None
            except KbtrackError as error:
                self._unavailable[stamp] = f"Cannot compare with its stamp, {stamp}. {error}"
        return self._unavailable[stamp]

    def judge(self, note: Note, stamp: Stamp | None = None) -> NoteResult:
        stamp = stamp or self.stamps.of(note)
        failure = self._why_unavailable(stamp.revision) if note.sentences or note.claims else None
        since = None if failure else stamp.revision
        # Without a stamp of its own, a claim can't have been true at it.
        own = None if stamp.basis == "pin" else since
        verdicts = [self._claims.check(claim.expression, self.rev, own) for claim in note.claims]
        decided: list[set[str]] = [set() for _ in note.sentences]
        for claim, verdict in zip(note.claims, verdicts, strict=True):
            for index in claim.backs:
                decided[index].update(verdict.names or [claim.expression])  # It may name nothing.
        prose, positions = [s.prose for s in note.sentences], [s.position for s in note.sentences]
        read = self._prose.check(prose, self.rev, since, decided, positions)
        items = [*self._sentence_items(note, read)]
        items += (
            self._claim_item(note, c, v, since) for c, v in zip(note.claims, verdicts, strict=True)
        )
        mentions = list(self._mentions(note, read, verdicts))
        if (items or mentions) and since is None:
            message = failure or stamp.explanation
            place = note.stamp.start if note.stamp else 0
            items.append(replace(form_item(note, place, message), kind="stamp"))
        items = sorted(
            [*items, *_form_items(self.workspace, self.snapshot, note)], key=lambda item: item.start
        )
        warnings = [Notice(note.content.line_at(w.start), w.message) for w in note.warnings]
        return NoteResult(
            note, stamp, items, mentions, _coverage(note, items, read), warnings=warnings
        )

    def _sentence_items(self, note: Note, read: Sequence[SentenceResult]) -> Iterator[Item]:
        backed = {index for claim in note.claims for index in claim.backs}
        for index, (sentence, result) in enumerate(zip(note.sentences, read, strict=True)):
            start, end = sentence.start, sentence.end
            for item in result.items:
                if index in backed and not item.checked:
                    continue
                fix = item.fix and Edit(start + item.fix[0], start + item.fix[1], item.fix[2])
                yield Item(
                    kind="checked" if item.checked else "watched",
                    line=note.content.line_at(start),
                    start=start,
                    end=end,
                    text=" ".join(sentence.prose.split()),
                    status=item.status,
                    evidence=item.evidence,
                    fix=fix or None,
                )

    def _claim_item(
        self, note: Note, claim: Claim, verdict: ClaimResult, since: str | None
    ) -> Item:
        mistyped = verdict.column is not None
        fixable = verdict.fix and "`" not in verdict.fix
        blamed = verdict.status == "broken" and not mistyped
        return Item(
            kind="claim",
            line=note.content.line_at(claim.start),
            start=claim.start,
            end=claim.end,
            text=f"kb: {claim.expression}",
            status=verdict.status,
            evidence=verdict.evidence,
            fix=Edit(*claim.expression_span, verdict.fix or "") if fixable else None,
            backs=tuple((note.sentences[i].start, note.sentences[i].end) for i in claim.backs),
            commit=self._culprit(claim.expression, since) if blamed else None,
            mistake=mistyped,
        )

    def _culprit(self, expression: str, since: str | None) -> str | None:
        if not self.blame or since is None or since == self.rev:
            return None
        key = expression, since
        if key not in self._commits:
            self._commits[key] = breaking_commit(self.workspace, expression, since, self.rev)
        return self._commits[key]

    def _subject(self, name: str) -> tuple[str, str, str | None]:
        """The kind, name and node of something that a claim names."""
        if name not in self._named:
            snapshot = self.snapshot
            if name in snapshot.kernels or name in snapshot.registries:
                kind = "kernel" if name in snapshot.kernels else "registry"
                self._named[name] = kind, name, f"{kind}:{name}"
            elif len(found := find_definitions(snapshot, name)) == 1:
                self._named[name] = "helper", found[0], f"helper:{found[0]}"
            else:
                self._named[name] = "helper", name, None
        return self._named[name]

    def _mentions(
        self, note: Note, read: Sequence[SentenceResult], verdicts: Sequence[ClaimResult]
    ) -> Iterator[Mention]:
        line_at = note.content.line_at
        for sentence, result in zip(note.sentences, read, strict=True):
            for found in result.mentions:
                start, end = sentence.start + found.start, sentence.start + found.end
                yield Mention(found.kind, found.name, found.node, line_at(start), start, end)
        for claim, verdict in zip(note.claims, verdicts, strict=True):
            for name in sorted(verdict.names):
                yield Mention(*self._subject(name), line_at(claim.start), claim.start, claim.end)
