"""Checks one note's claims, sentences and form against a revision."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from kbtrack.drift.history.step import Step
from kbtrack.selection.records import LINEAR
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_definitions
from kbtrack.support.aside import aside, has_second_core
from kbtrack.support.errors import KbtrackError, SourceError
from kbtrack.support.files import read_if_there
from kbtrack.wiki.citations import Citation, Citations, CitingNote, Followed
from kbtrack.wiki.citations.ledger import CitationLedger
from kbtrack.wiki.claims.results import ClaimResult
from kbtrack.wiki.notes.carried import Carried, Uncarried
from kbtrack.wiki.notes.cited import citation_item, citing_note
from kbtrack.wiki.notes.folder import LARGE
from kbtrack.wiki.notes.items import form_item, form_items, item_at, notice_at
from kbtrack.wiki.notes.judge import Judge, Verdict
from kbtrack.wiki.notes.model import Coverage, Item, Mention, NoteResult, Stamp
from kbtrack.wiki.notes.note import Claim, Note
from kbtrack.wiki.notes.sentences import Readings, add_readings
from kbtrack.wiki.notes.stamps import Stamps
from kbtrack.wiki.notes.text import Edit
from kbtrack.wiki.notes.writing import FileChange
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

_ONLY_UNCHANGED = re.compile(r"(?:unchanged\([^()]*\)(?:\s+and\s+|\s*$))+")


def require_comparable(old: Snapshot, new: Snapshot) -> None:
    """Otherwise their differences would be kbtrack's, and would read as vLLM's."""
    if (old.analyser, old.machine_data) != (new.analyser, new.machine_data):
        raise SourceError(
            "The two snapshots come from different versions of kbtrack or of the machine data, "
            "and the source to rebuild the outdated one is not at hand."
        )


def _has_text(note: Note) -> bool:
    return bool(note.sentences or note.claims or note.fences or note.references)


def _coverage(result: NoteResult) -> Coverage:
    note = result.note
    starts = [sentence.start for sentence in note.sentences]

    def sentences_at(offsets: Iterator[int]) -> set[int]:
        places = ((bisect_right(starts, offset) - 1, offset) for offset in offsets)
        return {i for i, offset in places if i >= 0 and offset < note.sentences[i].end}

    def places(item: Item) -> list[int]:
        return [start for start, _ in item.backs] or [item.start]

    decided = (i for i in result.items if i.basis == "checked" and i.status != "unknown")
    checked = sentences_at(place for item in decided for place in places(item))
    watched = sentences_at(place for item in result.items for place in places(item))
    watched = (watched | sentences_at(mention.start for mention in result.mentions)) - checked
    return Coverage(len(checked), len(watched), len(starts) - len(checked) - len(watched))


def _claim_item(note: Note, claim: Claim, verdict: ClaimResult, commit: str | None) -> Item:
    fixable = verdict.fix and "`" not in verdict.fix
    return item_at(
        note,
        "claim",
        (claim.start, claim.end),
        f"kb: {claim.expression}",
        verdict.status,
        verdict.evidence,
        fix=Edit(*claim.expression_span, verdict.fix or "") if fixable else None,
        backs=tuple((note.sentences[i].start, note.sentences[i].end) for i in claim.backs),
        commit=commit,
        mistake=verdict.column is not None,
        basis="unchanged" if _ONLY_UNCHANGED.fullmatch(claim.expression) else "checked",
        claim=claim.expression,
    )


class NoteChecker:
    def __init__(self, workspace: Workspace, revision: Revision, blame: bool = True) -> None:
        self.workspace, self.revision, self._blame = workspace, revision, blame
        revision.part(LINEAR)  # What is no vLLM is refused, even if no note asks about it.
        self.stamps = Stamps(workspace, workspace.pin or revision.name)
        self._carries = False
        self._step: Step | None = None
        self._judges: dict[bool, Judge] = {}
        self._opened: dict[str, Revision | str] = {revision.name: revision}
        self._named: dict[str, tuple[str, str, str | None]] = {}

    def carry(self, step: Step | None) -> None:
        """Reuse what a step from the pin leaves alone, and note what is read for the next one."""
        self._carries = self.revision.id.kind == "commit" and self.revision.has_source
        self._step = step

    def keep(self) -> None:
        """Put what `carry` noted into the cache."""
        for judge in self._judges.values():
            judge.carried.keep()
        if "_cited" in vars(self):
            self._cited[0].keep()

    def _carried(self, topic: str, follows_pin: bool, basis: object = None) -> Uncarried:
        if not self._carries or (follows_pin and self._step is None):
            return Uncarried(self.workspace, self.revision)
        about = topic, follows_pin, self._blame
        return Carried(self.workspace, self.revision, self._step, about, follows_pin, basis)

    @cached_property
    def _cited(self) -> tuple[Uncarried, Citations]:
        ledger = CitationLedger(self.workspace.require_root())
        carried = self._carried("citations", True, ledger.text)
        return carried, Citations(carried.workspace, carried.revision, self.stamps.pin, ledger)

    def _open(self, stamp: Stamp) -> Revision | str:
        """The stamp's revision, or why there is none."""
        if (name := stamp.revision) is None:
            return stamp.explanation
        if name not in self._opened:
            try:
                self._opened[name] = revision = self.workspace.revision(name)
                require_comparable(revision.part(LINEAR), self.revision.part(LINEAR))
            except KbtrackError as error:
                self._opened[name] = f"Cannot compare with its stamp, {name}. {error}"
        return self._opened[name]

    def check(self, note: Note, stamp: Stamp | None = None) -> NoteResult:
        stamp = stamp or self.stamps.of(note)
        result = NoteResult(note, stamp, [], [], Coverage(neither=len(note.sentences)))
        result.warnings = [notice_at(note, w.start, w.message) for w in note.warnings]
        since = self._open(stamp) if _has_text(note) else self.revision
        place = note.stamp.start if note.stamp else 0
        if isinstance(since, Revision):
            self._check_text(result, since if note.historical else self.revision, since)
        elif note.historical:
            result.warnings.append(notice_at(note, place, f"It is not checked. {since}"))
        else:
            self._check_text(result, self.revision, None)
            if result.items or result.mentions:
                result.items.append(replace(form_item(note, place, since), kind="stamp"))
        result.items += form_items(self.revision, note)
        result.items.sort(key=lambda item: item.start)
        return result

    def prepare(self, notes: Iterable[Note]) -> None:
        """For a large wiki: read its sentences on a second core, while following its citations."""
        notes = [note for note in notes if note.sentences and not note.historical]
        if sum(len(note.text) for note in notes) < LARGE or not has_second_core():
            return
        self._carries = False  # The other process could not note what it reads.
        stamped = [(note, self.stamps.of(note)) for note in notes]
        opened = {stamp: self._open(stamp) for _, stamp in stamped}
        revisions = {stamp: at for stamp, at in opened.items() if isinstance(at, Revision)}
        for revision in (self.revision, *revisions.values()):
            revision.snapshot  # noqa: B018 - or both processes might analyse it

        def read_all() -> None:
            for note, stamp in stamped:
                self._judge(note, stamp, self.revision, revisions.get(stamp))

        with aside(read_all):
            self._cited[1].check_all(self._citing(note, stamp) for note, stamp in stamped)

    def _judge(
        self, note: Note, stamp: Stamp, revision: Revision, since: Revision | None
    ) -> tuple[list[Verdict], Readings]:
        """Its claims and its sentences."""
        is_stamp = stamp.basis != "pin"
        follows_pin = self._carries and not is_stamp and stamp.revision == self.stamps.pin
        if follows_pin not in self._judges:
            self._judges[follows_pin] = Judge(self._carried("text", follows_pin), self._blame)
        judge = self._judges[follows_pin]

        def as_seen(at: Revision) -> Revision:
            is_moving = follows_pin or at.name == self.revision.name
            return judge.carried.workspace.revision(at.name) if self._carries and is_moving else at

        revision, since = as_seen(revision), since and as_seen(since)
        verdicts = [judge.claim(c.expression, revision, since, is_stamp) for c in note.claims]
        return verdicts, judge.sentences(note, revision, since, verdicts)

    def _check_text(self, result: NoteResult, revision: Revision, since: Revision | None) -> None:
        note = result.note
        verdicts, readings = self._judge(note, result.stamp, revision, since)
        add_readings(result, readings)
        for claim, (verdict, commit) in zip(note.claims, verdicts, strict=True):
            result.items.append(_claim_item(note, claim, verdict, commit))
            place = note.line_at(claim.start), claim.start, claim.end
            result.mentions += (Mention(*self._subject(n), *place) for n in sorted(verdict.names))
        if not note.historical:
            result.citations = self._citations_of(self._citing(note, result.stamp))
            named = {offset for m in result.mentions for offset in range(m.start, m.end)}
            # Prose watches a kernel's name for its meaning, which says more than its place does.
            result.items += (
                citation_item(note, citation)
                for citation in result.citations
                if citation.kind != "name" or citation.end - 1 not in named or citation.edits
            )
        result.coverage = _coverage(result)

    def _citations_of(self, note: CitingNote) -> list[Citation]:
        carried, citations = self._cited

        def lasts(known: Followed) -> bool:
            is_blamed = any(carried.names_step(cited.commit) for cited in known.citations)
            return not is_blamed and citations.still_stands(known)

        def question() -> object:
            follows_pin = note.stamp is None and note.since == self.stamps.pin
            return note._replace(since="pin") if follows_pin else note

        return carried.recall(question, lambda: citations.follow(note), Followed, lasts).citations

    def _citing(self, note: Note, stamp: Stamp) -> CitingNote:
        since = self._open(stamp)
        return citing_note(note, stamp, None if isinstance(since, str) else since.name)

    def remember(self, result: NoteResult, mended: Sequence[Item] = ()) -> None:
        """Put on record which revision the note's citations are true to, once these are mended."""
        note = result.note
        # A part that is hidden for now keeps its records, unless a fix has to be recorded.
        if _has_text(note) and not note.historical and (mended or note.is_read_in_full):
            citing = self._citing(note, result.stamp)
            fixed = [item.citation for item in mended if item.citation]
            self._cited[1].remember(citing, result.citations, fixed)

    def remembered(self, notes: Collection[str]) -> list[FileChange]:
        """What has to be written beside the notes. `notes` are the paths of all of them."""
        root = self.workspace.require_root()
        files = sorted(self._cited[1].files(notes).items())
        changes = [FileChange(path, read_if_there(root / path), data) for path, data in files]
        return [*changes, *self.stamps.ledger.changes()]

    def _subject(self, name: str) -> tuple[str, str, str | None]:
        """The kind, name and node of something that a claim names."""
        if name not in self._named:
            snapshot = self.revision.snapshot
            if name in snapshot.kernels or name in snapshot.registries:
                kind = "kernel" if name in snapshot.kernels else "registry"
                self._named[name] = kind, name, f"{kind}:{name}"
            elif len(dotted := find_definitions(snapshot, name)) == 1:
                self._named[name] = "helper", dotted[0], f"helper:{dotted[0]}"
            else:
                self._named[name] = "helper", name, None
        return self._named[name]
