"""How much an answer of `explain` tells, so that it fits one screen."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum

from kbtrack.support.document import Block, Code, Paragraph, to_text
from kbtrack.support.words import count

_LINES, _COLUMNS = 40, 120


class Detail(IntEnum):
    """Obstacles, warnings and what is not covered are told at every level."""

    LEAST = 0
    """Layers that fare alike share a row, and the assumptions are left out."""
    SHORT = 1
    """Kernels that lost are only named, and what runs natively is not explained."""
    USUAL = 2
    """The backends that lost to native experts and attention are left out."""
    ALL = 3


_LEFT_OUT = {
    Detail.USUAL: "the reasons for each choice",
    Detail.SHORT: "why other kernels lost, the evidence for costs, and further flags",
    Detail.LEAST: "sizes, assumptions, reasons, the evidence for costs, and further flags",
}


def _height(blocks: list[Block]) -> int:
    return to_text(blocks, _COLUMNS).count("\n")


def fitted(blocks_at: Callable[[Detail], list[Block]]) -> list[Block]:
    """The fullest answer that fits, with a last line on what it leaves out."""
    whole = _height(blocks_at(Detail.ALL))
    for detail in _LEFT_OUT:
        blocks = blocks_at(detail)
        if (more := whole - _height(blocks)) > 0:
            adds = f" adds {count(more, 'line')}: {_LEFT_OUT[detail]}."
            blocks.append(Paragraph([Code("--all"), adds]))
        if _height(blocks) <= _LINES:
            break
    return blocks
