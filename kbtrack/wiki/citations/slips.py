"""Names that vLLM never had, but that are plainly meant as its own and nearly right."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from kbtrack.code.index import CodeIndex
from kbtrack.wiki.citations.model import Citation, CitationKind, Fragment, Span
from kbtrack.wiki.citations.reading import NoteReading, citation, tells_of_absence
from kbtrack.workspace.revision import Revision

_LETTERS_FOR_A_SLIP = 10
"""A name must be so long for each letter that is wrong: short ones resemble each other."""
_MOST_SLIPS = 2


def _most_slips(name: str) -> int:
    return min(len(name) // _LETTERS_FOR_A_SLIP, _MOST_SLIPS)


def intended(name: str, known: Collection[str]) -> str | None:
    """The known name that differs by a slip. Another number makes another name."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    best = process.extractOne(
        name, known, scorer=OSA.distance, processor=str.lower, score_cutoff=_most_slips(name)
    )
    is_slip = best and re.findall(r"\d", name) == re.findall(r"\d", best[0])
    return best[0] if best and is_slip and best[0] != name else None


@lru_cache(maxsize=1 << 14)
def _resembles_a_definition(code: CodeIndex, name: str) -> bool:
    return intended(name, code.slips_of(name, _most_slips(name))) is not None


@lru_cache(maxsize=4)
def _names_of_selection(revision: Revision) -> list[str]:
    """Kernels, registries, and the helpers that their gates run."""
    snapshot = revision.snapshot
    used = (name for k in snapshot.kernels.values() for gate in k.gates for name in gate.uses)
    names = {*snapshot.kernels, *snapshot.registries, *(name.rpartition(".")[2] for name in used)}
    return sorted(name for name in names if len(name) > 1.5 * _LETTERS_FOR_A_SLIP)


def slip_citation(
    reading: NoteReading,
    fragment: Fragment,
    name: str,
    span: Span,
    known: Collection[str] | None = None,
    kind: CitationKind = "name",
) -> Citation | None:
    """Without `known`, only the names of selection count: a port may have all of the others."""
    if len(name) < _LETTERS_FOR_A_SLIP or reading.is_partial:
        return None
    # The snapshot may cost an analysis, so the name must first resemble something.
    if known is None and _resembles_a_definition(reading.now, name):
        known = _names_of_selection(reading.code.revision)
    right = intended(name, known or ())
    if right is None or tells_of_absence(fragment):
        return None
    if any(code.files_with(name) for code in reading.at_hand(reading.note.since, reading.now.name)):
        return None
    evidence = f"vLLM {reading.now.name} has no {name}. Did you mean {right}?"
    edit = fragment.start + span[0], fragment.start + span[1], right
    edits = (edit,) if right.lower() == name.lower() else ()
    return citation(kind, fragment, span, "wrong", evidence, edits=edits)
