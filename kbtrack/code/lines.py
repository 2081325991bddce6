"""Finds some lines of one file in another version of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from kbtrack.code.files import CodeFile, FileLines
from kbtrack.code.tokens import Token, occurrences, shape

_DISTINCTIVE = 60
_MARGIN = 3
_Opcode = tuple[str, int, int, int, int]


@lru_cache(maxsize=256)
def _opcodes(old: CodeFile, was: FileLines, new: CodeFile, now: FileLines) -> Sequence[_Opcode]:
    before = [line.strip() for line in old.lines(was.first, was.last)]
    after = [line.strip() for line in new.lines(now.first, now.last)]
    return [
        (tag, a + was.first, b + was.first, c + now.first, d + now.first)
        for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes()
    ]


def is_distinctive(lines: Sequence[str]) -> bool:
    """Whether it is no accident to find the same lines elsewhere."""
    return sum(len(line.strip()) for line in lines) >= _DISTINCTIVE


def _runs(wanted: Sequence[str], file: CodeFile) -> list[int]:
    """The lines at which the same text starts, whatever its indentation."""
    lines = [line.strip() for line in file.lines()]
    starts = (index for index, line in enumerate(lines) if line == wanted[0])
    return [index + 1 for index in starts if lines[index : index + len(wanted)] == wanted]


def _indent_after(file: CodeFile, lines: FileLines) -> int:
    following = (
        line for line in file.lines(lines.last + 1, lines.last + 200) if line.strip()[:1] not in "#"
    )
    return len(line := next(following, "")) - len(line.lstrip())


class Alignment:
    """Lines of an old file, and two stretches known to correspond: a definition, or the files."""

    def __init__(
        self, old: CodeFile, cited: FileLines, was: FileLines, new: CodeFile, now: FileLines
    ) -> None:
        self._old, self._cited, self._was, self._new, self._now = old, cited, was, new, now

    @cached_property
    def successor(self) -> FileLines | None:
        """The lines that stand where the cited ones stood. None if those were only deleted."""
        first, last = self._cited.first, self._cited.last
        if (first, last) == self._was[1:]:
            return self._now
        lines: list[int] = []
        for tag, a, b, c, d in _opcodes(self._old, self._was, self._new, self._now):
            if a > last or b <= first or c == d:
                continue
            if tag == "equal" or b - a == d - c:
                lines += [c + max(first - a, 0), c + min(last, b - 1) - a]
            else:
                lines += [c, d - 1]
        return FileLines(self._new.path, min(lines), max(lines)) if lines else None

    def same_code(self) -> FileLines | None:
        """Where the cited code stands now, if nothing but formatting and comments changed."""
        old, cited, was, now = self._old, self._cited, self._was, self._now
        if old.lines(was.first, was.last) == self._new.lines(now.first, now.last):
            return self._shifted(now.first - was.first)
        if (place := self.successor) and self._is_verbatim(place):
            return place
        if old.squeezed(cited.first, cited.last) not in self._new.squeezed():
            return None
        code = old.tokens(cited.first, cited.last)
        # Lines within one long string are cited for their words, like a comment.
        is_text = not code or (len(code) == 1 and code[0].line < cited.first)
        read = CodeFile.words if is_text else CodeFile.tokens
        if not (wanted := old.words(cited.first, cited.last) if is_text else code):
            return self.successor or self._shifted(now.first - was.first)
        return self._in_place(wanted, read) or self._elsewhere(wanted, read)

    def _shifted(self, lines: int) -> FileLines:
        return FileLines(self._new.path, self._cited.first + lines, self._cited.last + lines)

    def _is_verbatim(self, place: FileLines) -> bool:
        """And no more follows in its blocks, since one that gained a last statement has changed."""
        if self._old.lines(*self._cited[1:]) != self._new.lines(*place[1:]):
            return False
        before, after = _indent_after(self._old, self._cited), _indent_after(self._new, place)
        return self._old.language != "python" or after <= before

    def _in_place(
        self, wanted: list[Token], read: Callable[[CodeFile, int, int], list[Token]]
    ) -> FileLines | None:
        if (near := self.successor) is None:
            return None
        margin = _MARGIN + self._cited.last - self._cited.first
        first, last = max(near.first - margin, self._now.first), near.last + margin
        tokens = read(self._new, first, min(last, self._now.last))
        matches = (tokens[i : i + len(wanted)] for i in occurrences(wanted, tokens))
        for match in sorted(matches, key=lambda match: abs(match[0].line - near.first)):
            core = self._core(wanted, match)
            overlaps = core.first <= near.last and near.first <= core.last
            if overlaps and self._is_all(wanted, core, read):
                return self._with_edges(wanted, core)
        return None

    def _elsewhere(
        self, wanted: list[Token], read: Callable[[CodeFile, int, int], list[Token]]
    ) -> FileLines | None:
        """A diff takes lines that were moved past others for deleted."""
        text = [line.strip() for line in self._old.lines(self._cited.first, self._cited.last)]
        before, after = _runs(text, self._old), _runs(text, self._new)
        if not is_distinctive(text):
            before = [line for line in before if self._was.first <= line <= self._was.last]
            after = [line for line in after if self._now.first <= line <= self._now.last]
        if len(before) != 1 or len(after) != 1:
            return None
        place = self._shifted(after[0] - self._cited.first)
        match = read(self._new, place.first, place.last)
        fits = shape(match) == shape(wanted) and self._core(wanted, match).last <= place.last
        return place if fits else None

    def _core(self, wanted: Sequence[Token], match: Sequence[Token]) -> FileLines:
        """The lines of the match, to the end of each block that was cited whole."""
        pairs = zip(wanted, match, strict=True)
        last = max(new.last if old.last <= self._cited.last else new.line for old, new in pairs)
        return FileLines(self._new.path, min(token.line for token in match), last)

    def _is_all(
        self,
        wanted: list[Token],
        core: FileLines,
        read: Callable[[CodeFile, int, int], list[Token]],
    ) -> bool:
        """Whether those lines hold nothing new. Rewrapping may have put old code on them."""
        if shape(read(self._new, core.first, core.last)) == shape(wanted):
            return True
        before = read(self._old, self._was.first, self._was.last)
        return shape(before) == shape(read(self._new, self._now.first, self._now.last))

    def _with_edges(self, wanted: Sequence[Token], core: FileLines) -> FileLines | None:
        """With the comments and brackets that were cited before and after the code.

        None if new code now stands between those and it.
        """
        cited, near, was_core = self._cited, self.successor or core, self._core(wanted, wanted)
        first = min(near.first, core.first) if cited.first < was_core.first else core.first
        last = max(near.last, core.last) if cited.last > was_core.last else core.last
        if first < core.first and self._new.tokens(first, core.first - 1):
            if self._survives(cited.first, first):
                return None
            first = core.first
        if last > core.last and self._new.tokens(core.last + 1, last):
            if self._survives(cited.last, last):
                return None
            last = core.last
        return FileLines(core.path, first, last)

    def _survives(self, old_line: int, new_line: int) -> bool:
        [before], [after] = self._old.lines(old_line, old_line), self._new.lines(new_line, new_line)
        return before.strip() == after.strip() != ""
