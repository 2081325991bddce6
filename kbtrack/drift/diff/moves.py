"""The kernels and definitions that were renamed, judged by their code in the two indexes."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache

from kbtrack.code.index import CodeIndex
from kbtrack.selection.records import Definition
from kbtrack.snapshot.model import Snapshot

_ALIKE = {"class": 0.9, "function": 0.9, "constant": 1.0}
"""The share of words that must stay. Below that, one definition replaced another."""


def renamed_definitions(
    old: Snapshot, new: Snapshot, before: CodeIndex, after: CodeIndex
) -> dict[str, str]:
    """The new dotted name of each.

    The snapshots give the candidates, since a search of the whole index takes seconds.
    """
    gone, fresh = _only_in(old, new, after), _only_in(new, old, before)
    words = cache(_words)
    likeness = {}
    for was, former in gone.items():
        for now, present in fresh.items():
            if former.kind == present.kind:
                ours, theirs = words(before, former), words(after, present)
                share = 2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)
                if share >= _ALIKE[former.kind]:
                    likeness[was, now] = share, former.file == present.file
    renamed: dict[str, str] = {}
    for was, now in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if was not in renamed and now not in renamed.values():
            renamed[was] = now
    return renamed


def _only_in(snapshot: Snapshot, other: Snapshot, other_code: CodeIndex) -> dict[str, Definition]:
    """The top-level definitions whose name the other revision lacks, and doesn't just not run."""
    known = {definition.short for definition in other.definitions.values()}

    def is_written_there(definition: Definition) -> bool:
        file, name = other_code.file(definition.file), re.escape(definition.short)
        start = rf"\n(?:def |class )?{name}[(: ](?!= \w+\n)"  # An alias keeps an old name alive.
        return bool(file and definition.short in file.text and re.search(start, file.text))

    return {
        name: definition
        for name, definition in snapshot.definitions.items()
        if definition.kind in _ALIKE and "." not in definition.short
        if definition.short not in known and not is_written_there(definition)
    }


def _words(code: CodeIndex, definition: Definition) -> Counter[str]:
    file = code.file(definition.file)
    text = "\n".join(file.lines(definition.line, definition.end_line)) if file else ""
    return Counter(re.findall(r"\w+", text.replace(definition.short, "_")))
