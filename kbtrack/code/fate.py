"""What became of a file, a definition or some lines in another revision."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from kbtrack.code.files import CodeFile, FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.code.lines import Alignment, is_distinctive
from kbtrack.code.outlines import Symbol
from kbtrack.code.paths import file_name
from kbtrack.code.tokens import shape

FateKind = Literal["same", "moved", "changed", "gone"]
Written = tuple[CodeFile, Symbol]
_ALIKE = 0.5
"""The share of lines that two files or definitions must have in common to be taken for one."""
_MOST_NAMESAKES = 12


@dataclass(frozen=True)
class Fate:
    kind: FateKind
    place: FileLines | None
    """Where it is now. For what is gone: where it likely went, if that is known."""
    name: str | None = None
    """The definition at that place."""
    hunk: str = ""
    """For what changed: a unified diff."""


def _telling(lines: Sequence[str]) -> set[int]:
    return {hash(line) for line in map(str.strip, lines) if line not in ("", ")", "}")}


@lru_cache(maxsize=1024)
def _line_set(file: CodeFile) -> set[int]:
    return _telling(file.lines())


def _overlap(ours: set[int], theirs: set[int]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _likeness(one: Sequence[str], other: Sequence[str]) -> float:
    return _overlap(_telling(one), _telling(other))


def _text(written: Written) -> list[str]:
    file, symbol = written
    return file.lines(symbol.first, symbol.last)


def same_definition(one: Written, other: Written) -> bool:
    """Whether two differ in nothing but formatting, comments and docstrings."""
    if _text(one) == _text(other):
        return True
    if len({file.squeezed(symbol.first, symbol.last) for file, symbol in (one, other)}) > 1:
        return False
    before, after = (shape(file.tokens(s.first, s.last)) for file, s in (one, other))
    return before == after


def hunk(old: CodeFile, was: FileLines, new: CodeFile, now: FileLines) -> str:
    def renumbered(header: re.Match[str]) -> str:
        before, after = int(header[1]) + was.first - 1, int(header[3]) + now.first - 1
        return f"@@ -{before}{header[2]} +{after}{header[4]} @@"

    before, after = old.lines(was.first, was.last), new.lines(now.first, now.last)
    text = "\n".join(list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:])
    return re.sub(r"(?m)^@@ -(\d+)(\S*) \+(\d+)(\S*) @@", renumbered, text)


def _whole(file: CodeFile) -> FileLines:
    return FileLines(file.path, 1, file.length)


class Succession:
    """From one revision's code to another's."""

    def __init__(self, old: CodeIndex, new: CodeIndex) -> None:
        self.old, self.new = old, new
        self._files: dict[str, CodeFile | None] = {}
        self._symbols: dict[Written, Written | None] = {}

    def file(self, path: str) -> CodeFile | None:
        """The file under its old path or, if it was renamed, under its new one."""
        if path not in self._files:
            self._files[path] = self.new.file(path) or self._renamed(path)
        return self._files[path]

    def _added(self, path: str) -> list[CodeFile]:
        paths = sorted(set(self.new.kin(path)) - set(self.old.kin(path)))
        self.new.prefetch(paths)
        return list(filter(None, map(self.new.file, paths)))

    def _renamed(self, path: str) -> CodeFile | None:
        old = self.old.file(path)
        if old is None or not old.text.strip():
            return None

        lines = _line_set(old)

        def rank(file: CodeFile) -> float:
            alike = _overlap(lines, _line_set(file))
            named_alike = file_name(file.path) == file_name(path) != "__init__.py"
            return alike + 0.2 * (named_alike or file.path == f"{path[:-3]}/__init__.py")

        best = max(self._added(path), key=rank, default=None)
        return best if best and rank(best) > _ALIKE else None

    def counterpart(self, written: Written) -> Written | None:
        """The definition of the same name: in the same file, or in one that it moved to."""
        if written not in self._symbols:
            self._symbols[written] = self._counterpart(*written)
        return self._symbols[written]

    def _counterpart(self, old: CodeFile, symbol: Symbol) -> Written | None:
        new = self.file(old.path)
        if new and (here := [(new, s) for s in new.symbols if s.name == symbol.name]):
            # Overloads and a property's setter share a name.
            twins = [s for s in old.symbols if s.name == symbol.name]
            if len(twins) == len(here):
                usual = here[twins.index(symbol)]
                if len(here) == 1 or same_definition((old, symbol), usual):
                    return usual
            return self._likest((old, symbol), here)
        holders = [s for s in old.around(symbol.first, symbol.last) if s != symbol]
        if holders and symbol.name.startswith(f"{holders[0].name}."):
            moved = self.counterpart((old, holders[0]))
            inside = [(moved[0], s) for s in moved[0].named(symbol.name)] if moved else []
            return self._likest((old, symbol), inside) if inside else self._pulled_up(moved, symbol)
        paths = self.new.may_define(symbol.name, old.path)
        earlier = self.old.may_define(symbol.name, old.path) if paths else []
        if len(paths) > _MOST_NAMESAKES:
            paths = sorted({*paths} - {*earlier})
        files = filter(None, map(self.new.file, paths))
        others = [(file, s) for file in files for s in file.symbols if s.name == symbol.name]
        is_unique = (
            len(earlier) <= _MOST_NAMESAKES
            and len(self.old.definitions(symbol.name, old.path)) == 1
        )
        others = [now for now in others if self._came_from((old, symbol), now, is_unique)]
        return self._likest((old, symbol), others) if others else None

    def _pulled_up(self, holder: Written | None, member: Symbol) -> Written | None:
        """A member that its class now inherits from a base, which didn't have it before."""
        if holder is None or holder[1].kind != "class" or holder[0].language != "python":
            return None
        inherited = self.new.inherited(holder, member.word)
        return inherited[0] if len(inherited) == 1 and self._is_new(inherited[0]) else None

    def _is_new(self, written: Written) -> bool:
        before = self.old.file(written[0].path)
        return not (before and any(s.name == written[1].name for s in before.symbols))

    def _came_from(self, was: Written, now: Written, is_unique: bool) -> bool:
        """Many files have a `main` or a `logger`, so a name alone doesn't show a move."""
        left = self.new.file(was[0].path)
        module = now[0].path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        imported = rf"{re.escape(module)} import (?:\([^)]*|.*)\b{re.escape(was[1].word)}\b"
        if left and re.search(imported, left.text):
            return True
        if not self._is_new(now):
            return False
        if is_unique:
            return True
        if len(_text(was)) > 2:
            return _likeness(_text(was), _text(now)) > _ALIKE
        # So short a one is the same by accident, unless its file went with it.
        paths = was[0].path, now[0].path
        is_heir = not left and not self.old.file(paths[1]) and len({*map(file_name, paths)}) == 1
        return is_heir and was[1].kind == "function" and same_definition(was, now)

    @staticmethod
    def _likest(was: Written, candidates: Sequence[Written]) -> Written:
        def rank(now: Written) -> tuple[bool, float, float]:
            paths = difflib.SequenceMatcher(None, was[0].path, now[0].path).ratio()
            return same_definition(was, now), _likeness(_text(was), _text(now)), paths

        return candidates[0] if len(candidates) == 1 else max(candidates, key=rank)

    def heir(self, written: Written) -> Written | None:
        """For a definition that is gone: the one that it was likely renamed to or merged into."""
        old, symbol = written
        new = self.file(old.path)
        known = {s.name for s in old.symbols}
        near = [(new, s) for s in new.symbols if s.name not in known] if new else []
        if len(self.new.may_define(symbol.word, old.path)) <= _MOST_NAMESAKES:
            near += self.new.definitions(symbol.word, old.path)

        def rank(other: Written) -> float:
            names = difflib.SequenceMatcher(None, symbol.word, other[1].word).ratio()
            body = [line.replace(other[1].word, symbol.word) for line in _text(other)]
            return _likeness(_text(written), body) + 0.3 * names**2

        best = max((w for w in near if w[1].kind == symbol.kind), key=rank, default=None)
        return best if best and rank(best) > _ALIKE + 0.1 else None

    def definition(self, written: Written) -> Fate:
        """The fate of a definition with its body."""
        old, symbol = written
        was, now = old.place(symbol), self.counterpart(written)
        if now is None:
            heir = self.heir(written)
            return Fate("gone", heir and heir[0].place(heir[1]), heir and heir[1].name)
        place = now[0].place(now[1])
        if same_definition(written, now):
            return Fate("same" if place == was else "moved", place, symbol.name)
        return Fate("changed", place, symbol.name, hunk(old, was, now[0], place))

    def lines(self, cited: FileLines) -> Fate:
        """The fate of the code in some lines, which the old revision must have."""
        old = self.old.file(cited.path)
        assert old is not None
        around = old.around(cited.first, cited.last)
        if self.old.file_id(cited.path) == self.new.file_id(cited.path):
            return Fate("same", cited, around[0].name if around else None)
        if around and cited.first <= around[0].line and cited.last == around[0].last:
            return self._whole_definition((old, around[0]), cited)
        new = self.file(cited.path)
        if around:
            was, now = old.place(around[0]), self.counterpart((old, around[0]))
            fate = self._within(old, cited, was, now[0], now[0].place(now[1])) if now else None
            # Its code may outlive a function that was renamed or split.
            is_split = fate and fate.kind == "gone" and is_distinctive(old.lines(*cited[1:]))
            if new and (fate is None or is_split) and cited.first > around[0].line:
                in_file = self._within(old, cited, _whole(old), new, _whole(new))
                if in_file.kind in ("same", "moved"):
                    return in_file
            return fate or self.definition((old, around[0]))
        inside = (s for s in old.symbols if cited.first <= s.line <= cited.last)
        homes = [now[0] for symbol in inside if (now := self.counterpart((old, symbol)))]
        if home := (new if new in homes or not homes else homes[0]):
            return self._within(old, cited, _whole(old), home, _whole(home))
        return Fate("gone", None)

    def _whole_definition(self, written: Written, cited: FileLines) -> Fate:
        fate, now = self.definition(written), self.counterpart(written)
        if now is None:
            return fate
        # It may have been cited with its decorators or without.
        first = now[1].line if cited.first == written[1].line > written[1].first else now[1].first
        place = FileLines(now[0].path, first, now[1].last)
        kind = fate.kind if fate.kind == "changed" else "same" if place == cited else "moved"
        return Fate(kind, place, fate.name, fate.hunk)

    @staticmethod
    def _within(
        old: CodeFile, cited: FileLines, was: FileLines, new: CodeFile, now: FileLines
    ) -> Fate:
        alignment = Alignment(old, cited, was, new, now)
        same = alignment.same_code()
        place = same or alignment.successor
        holders = new.around(*(place or now)[1:])
        name = holders[0].name if holders else None
        if same:
            return Fate("same" if same == cited else "moved", same, name)
        if place and any(line.strip() for line in new.lines(place.first, place.last)):
            return Fate("changed", place, name, hunk(old, cited, new, place))
        return Fate("gone", now if holders else None, name)
