"""Divides a note into what a person wrote for readers, comments, and what kbtrack wrote."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kbtrack.wiki.notes.comments import Comment, find_comments, may_have_comments
from kbtrack.wiki.notes.markers import Fault, Generated, find_blocks
from kbtrack.wiki.notes.note import has_indented_code
from kbtrack.wiki.notes.outline import Outline, emptying, outline
from kbtrack.wiki.notes.text import Content, Edit, Span, blank_lines, merged

_HTML_COMMENT = re.compile(r"<!--.*?-->")
_MOST_ROUNDS = 8


@dataclass
class Layout:
    content: Content
    """With the writer's comments overwritten by spaces."""
    outline: Outline
    blocks: list[Generated] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    generated: list[Span] = field(default_factory=list)
    """The blocks, and what faulty markers leave in doubt."""
    comments: list[Span] = field(default_factory=list)
    unclosed: list[Comment] = field(default_factory=list)

    def is_generated(self, offset: int) -> bool:
        return any(start <= offset < end for start, end in self.generated)


def _emptied(
    content: Content, blocks: Sequence[Generated], comments: list[Span], body_start: int
) -> list[Edit]:
    edits = emptying(content, comments)
    for block in blocks:
        if block.foreign or any(start <= block.start < end for start, end in comments):
            continue
        if block.kind == "review" and block.start == body_start:  # The title may come after it.
            edits += emptying(content, [(block.start, block.end)])
        elif block.seal:
            edits += emptying(content, [(block.inner_start, block.inner_end)], block.prefix)
    return edits


def _comments_in_blocks(content: Content, layout: Layout) -> Iterator[Span]:
    """The markers, and whatever a person added between them."""
    intact = {block.start for block in layout.blocks if not block.foreign}
    for start, end in layout.generated:
        text = content.text[start:end]
        if start in intact:
            yield from ((start + c.start(), start + c.end()) for c in _HTML_COMMENT.finditer(text))
        else:
            yield from ((start + c.start, start + c.end) for c in find_comments(text))


def _new_comments(path: str, layout: Layout, body_start: int) -> list[Comment]:
    content = layout.content
    written = blank_lines(content.text, [(0, body_start), *layout.generated])
    if not may_have_comments(written):
        return []
    code = [content.lines[index] for index in layout.outline.code_lines]
    ends = [passage.end for passage in layout.outline.passages]
    return list(find_comments(written, code, ends, path.lower().endswith(".mdx")))


def lay_out(path: str, content: Content, body_start: int) -> Layout:
    indented_code = has_indented_code(path)
    if not may_have_comments(content.text):
        return Layout(content, outline(content, body_start, (), indented_code))
    blocks, faults = find_blocks(content, range(content.line_at(body_start) - 1))
    layout = Layout(
        content,
        outline(content, body_start, _emptied(content, blocks, [], body_start), indented_code),
    )
    if layout.outline.code_lines:  # A marker in code is only an example.
        blocks, faults = find_blocks(content, layout.outline.code_lines)
    layout.blocks, layout.faults = blocks, faults
    layout.generated = sorted(
        [*((b.start, b.end) for b in blocks), *((a, b) for a, b, _ in faults)]
    )
    # A fence inside a comment is no fence, so taking one comment out can uncover another.
    for _ in range(_MOST_ROUNDS):
        if not (comments := _new_comments(path, layout, body_start)):
            break
        layout.unclosed += (comment for comment in comments if comment.missing)
        layout.comments = merged([*layout.comments, *((c.start, c.end) for c in comments)])
        layout.content = Content(blank_lines(content.text, layout.comments))
        emptied = _emptied(content, blocks, layout.comments, body_start)
        layout.outline = outline(layout.content, body_start, emptied, indented_code)
    layout.comments = merged([*layout.comments, *_comments_in_blocks(content, layout)])
    return layout
