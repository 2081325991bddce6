"""Which notes cite which code: for `show`, and in the graph."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from kbtrack.selection.records import Definition, Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import backend_names, short_kernel
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.stretches import Stretch
from kbtrack.workspace.subjects import Subject
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph
    from kbtrack.wiki.citations import Citation


class Citer(msgspec.Struct, frozen=True):
    """A place in a note that cites or names some code."""

    note: str
    line: int
    text: str
    status: str
    """The note's."""
    fate: str | None = None
    """What became of a citation. None for a kernel's or a registry's name."""


def _stretches(snapshot: Snapshot, subject: Subject) -> Iterator[Stretch]:
    """The code of which a subject is made."""
    record = subject.record
    if isinstance(record, Stretch):
        yield record
    elif isinstance(record, Definition):
        yield Stretch(record.kind, record.file, record.line, record.end_line, record.short)
    elif isinstance(record, Kernel | Registry):
        for named in (record, *subject.classes):
            written = snapshot.definitions.get(named.definition)
            end_line = written.end_line if written else named.line
            yield Stretch(subject.kind, named.file, named.line, end_line, named.name)
    else:
        yield from (Stretch("test", t.file, t.line, t.end_line) for t in subject.tests)


def _cites(citation: Citation, stretch: Stretch) -> bool:
    if citation.kind == "variable" and citation.text == stretch.symbol:
        return True
    if citation.file == stretch.file and citation.symbol and stretch.symbol:
        if f"{citation.symbol}.".startswith(f"{stretch.symbol}."):
            return True
        if citation.kind == "name":
            return False  # A class's name cites none of its methods.
    # The lines of what is gone are those of an older revision.
    line = None if citation.fate == "gone" else citation.line
    return stretch.overlaps(citation.file, line, citation.end_line)


def _candidates(workspace: Workspace, subject: Subject, stretches: list[Stretch]) -> list[Path]:
    """The notes that may cite it. Checking one can take the analysis of an older revision."""
    from kbtrack.wiki.notes.folder import Folder

    folder = Folder(workspace)
    words = {stretch.file.rpartition("/")[2] for stretch in stretches}
    # A note may name a definition in a file, or in some lines, and never the file.
    words.update((stretch.symbol or "").rpartition(".")[2] for stretch in stretches)
    for kernel in (subject.record, *subject.classes):
        if isinstance(kernel, Kernel):
            words.update((short_kernel(kernel.name), *backend_names(kernel)))
    return [
        folder.root / path
        for path, note in folder.notes.items()
        if not note.is_mostly_generated and any(word in note.masked for word in words)
    ]


def citers_of(workspace: Workspace, revision: Revision, subject: Subject) -> list[Citer]:
    if workspace.root is None:
        return []
    from kbtrack.wiki.notes import check_notes

    snapshot = revision.snapshot
    stretches = list(_stretches(snapshot, subject))
    paths = _candidates(workspace, subject, stretches)
    if not paths:
        return []
    review = check_notes(workspace, revision.name, paths)
    names = {stretch.symbol for stretch in stretches}
    citers: dict[tuple[str, int], Citer] = {}
    for result in review.notes:
        note = result.note
        for mention in result.mentions:
            kind, _, name = (mention.node or "").partition(":")
            definition = snapshot.definitions.get(name) if kind == "helper" else None
            if name and (definition.short if definition else name) in names:
                text = " ".join(note.quote(mention.start, mention.end).strip("`").split())
                citers[note.path, mention.start] = Citer(
                    note.path, mention.line, text, result.verdict
                )
        for citation in result.citations:
            if any(_cites(citation, stretch) for stretch in stretches):
                line, text = note.line_at(citation.start), citation.text
                citers[note.path, citation.start] = Citer(
                    note.path, line, text, result.verdict, citation.fate
                )
    return [citers[place] for place in sorted(citers)]


def merge_cited(graph: Graph) -> None:
    """A cited definition that the graph has as a kernel or helper becomes that one node."""
    known, cited = {}, {}
    for node, data in graph.nodes(data=True):
        name = data["name" if data["kind"] == "gate" else "label"]
        if data["kind"] in ("helper", "gate", "kernel", "registry"):
            known[data["file"], name] = node
        elif data["kind"] in ("definition", "variable"):
            cited[node] = data["file"], name
    twins = {node: known[place] for node, place in cited.items() if place in known}
    for node, twin in twins.items():
        graph.add_edges_from([(note, twin, graph[note][node]) for note in graph.predecessors(node)])
    graph.remove_nodes_from(twins)
