"""Which notes cite which code: for `show`, and as nodes and edges of the graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from kbtrack.selection.records import Definition, Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.workspace.stretches import Stretch
from kbtrack.workspace.subjects import Subject

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph
    from kbtrack.wiki.citations import Citation
    from kbtrack.wiki.notes.model import Review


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


def citers_of(review: Review, snapshot: Snapshot, subject: Subject) -> list[Citer]:
    stretches = list(_stretches(snapshot, subject))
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
        for citation in getattr(result, "citations", ()):
            if any(_cites(citation, stretch) for stretch in stretches):
                line, text = note.line_at(citation.start), citation.text
                citers[note.path, citation.start] = Citer(
                    note.path, line, text, result.verdict, citation.fate
                )
    return [citers[place] for place in sorted(citers)]


def _cited_node(graph: Graph, known: dict[tuple[str, str], str], citation: Citation) -> str | None:
    """The graph's own node where it has one. Any other definition hangs on its file's node."""

    def add(kind: str, name: str, label: str, line: int) -> str:
        node = f"{kind}:{name}"
        if node not in graph:
            file = citation.file or ""
            graph.add_node(
                node, kind=kind, name=name, label=label, file=file, line=line, domain=None
            )
        return node

    if citation.file is None:
        return (
            add("variable", citation.text, citation.text, 0)
            if citation.kind == "variable"
            else None
        )
    file = add("file", citation.file, citation.file, 1)
    symbol = citation.text if citation.kind == "variable" else citation.symbol
    if not symbol:
        return file
    node = known.get((citation.file, symbol)) or add(
        "definition", f"{citation.file}::{symbol}", symbol, citation.line or 0
    )
    graph.add_edge(node, file, relation="in", direct=True)
    return node


def add_citations(graph: Graph, review: Review) -> None:
    """The notes must be in the graph. An edge `cites` has the `fate` of its worst citation."""
    known = {
        (data["file"], data["name" if data["kind"] == "gate" else "label"]): node
        for node, data in graph.nodes(data=True)
        if data["kind"] in ("helper", "gate", "kernel", "registry")
    }
    for result in review.notes:
        for citation in sorted(
            getattr(result, "citations", ()), key=lambda c: (c.status != "holds", c.fate != "same")
        ):
            if node := _cited_node(graph, known, citation):
                edge = {"relation": "cites", "direct": True, "fate": citation.fate}
                graph.add_edge(f"note:{result.path}", node, **edge)
