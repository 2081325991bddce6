"""What became of the kernels and definitions that the new snapshot lacks, by the code index."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from kbtrack.code.fate import Succession, Written
from kbtrack.selection.records import Definition
from kbtrack.snapshot.model import Snapshot

_SAME_KERNEL = 0.9
"""How alike two classes must be. Below that, one kernel replaced another."""


def followed_definitions(old: Snapshot, new: Snapshot, code: Succession) -> dict[str, str]:
    """The new dotted name of each definition that was renamed, or that moved among namesakes."""
    fresh = {name: d for name, d in new.definitions.items() if name not in old.definitions}
    places = {(d.file, d.short): name for name, d in fresh.items()}
    followed = {}
    for name, gone in old.definitions.items():
        if name not in new.definitions and "." not in gone.short:
            for successor in _successors(gone, list(fresh.values()), code):
                if heir := places.pop((successor[0].path, successor[1].name), None):
                    followed[name] = heir
    return followed


def _successors(gone: Definition, fresh: list[Definition], code: Succession) -> Iterator[Written]:
    """A search of the index reads every file, so it is asked only where there is a choice."""
    namesakes = sum(other.short == gone.short for other in fresh)
    alike = [d for d in fresh if d.kind == gone.kind and "." not in d.short]
    if namesakes == 1 or not alike or gone.kind in ("variable", "probe"):
        return
    file, successor = code.old.file(gone.file), code.file(gone.file)
    if not (file and (symbols := file.named(gone.short))):
        return
    if namesakes:
        yield from filter(None, [code.counterpart((file, symbols[0]))])
    elif successor and any(d.file == successor.path for d in alike):
        heir = None if successor.named(gone.short) else code.heir((file, symbols[0]))
        if heir and (gone.kind != "class" or _same_class((file, symbols[0]), heir)):
            yield heir


def _same_class(was: Written, now: Written) -> bool:
    before, after = (
        [token.text.replace(symbol.word, "") for token in file.tokens(symbol.first, symbol.last)]
        for file, symbol in (was, now)
    )
    return difflib.SequenceMatcher(None, before, after, autojunk=False).ratio() >= _SAME_KERNEL
