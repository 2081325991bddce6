"""The generated notes. Each is an ordinary note around one block, and may be moved or extended."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.markers import new_block
from kbtrack.wiki.notes.model import Note
from kbtrack.wiki.notes.options import parse_options
from kbtrack.wiki.notes.text import Content

MATRIX = "quantization/qhw-vllm-kernel-capability-matrix"


@dataclass(frozen=True)
class Page:
    name: str
    title: str
    introduction: str
    header: str


STANDARD = (
    Page(
        MATRIX,
        "Kernel capability matrix",
        "The linear kernel that vLLM selects for each scheme and device.",
        "matrix",
    ),
    Page(
        "findings",
        "Findings",
        "Kernels that nothing ties to hardware, and those that can't win.",
        "findings",
    ),
    Page("status", "Status", "Which notes still hold, and how much of each is checked.", "status"),
    Page("index", "Index", "Every note in this knowledge base.", "index"),
)


def registry_pages(snapshot: Snapshot) -> Iterator[Page]:
    for registry in snapshot.registries.values():
        yield Page(
            f"registries/{registry.short}",
            f"Registry: {registry.short}",
            "The candidates in written order, where each wins, and what each asks for.",
            f"order registry={registry.name}",
        )


def change_page(old: str, new: str) -> Page:
    return Page(
        f"changes/{old}-to-{new}",
        f"From {old} to {new}",
        "What changed in meaning between these two revisions of vLLM.",
        f"changes from={old} to={new}",
    )


def _key(header: str) -> str | None:
    with contextlib.suppress(InputError):
        return f"{header.partition(' ')[0].lower()} {sorted(parse_options(header).items())}"
    return None


class Pages:
    """Adds the pages that are missing to a folder, in memory."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._holders: dict[str | None, Note] = {}
        for note in folder.notes.values():
            for block in note.blocks:
                self._holders.setdefault(_key(block.header), note)
        self._named = {note.name.casefold(): note for note in folder.notes.values()}

    def find(self, page: Page) -> Note | None:
        """The note under the page's name that has its kind of block, or else one with its block."""
        kind = page.header.partition(" ")[0]
        for name in (page.name, f"{page.name}-generated"):
            own = self._named.get(name.casefold())
            if own and (own.errors or any(block.kind == kind for block in own.blocks)):
                return own
        # Other notes link to the matrix by name, so a copy elsewhere doesn't replace it.
        stays = page.name == MATRIX and MATRIX not in self._named
        return None if stays else self._holders.get(_key(page.header))

    def _free_name(self, page: Page) -> str | None:
        for name in (page.name, f"{page.name}-generated"):
            file = self.folder.root / f"{self.folder.prefix}{name}.md"
            if name.casefold() not in self._named and not os.path.lexists(file):
                return name
        return None

    def add(self, pages: Iterable[Page]) -> list[Note]:
        added = []
        for page in pages:
            if self.find(page) is None and (name := self._free_name(page)):
                note = self.folder.put(f"{self.folder.prefix}{name}.md", Content(self._text(page)))
                self._named[name.casefold()] = note
                added.append(note)
        return added

    def _text(self, page: Page) -> str:
        parts = [f"# {page.title}", page.introduction, new_block(page.header)]
        kind, _, options = page.header.partition(" ")
        if kind == "order":
            parts += ["## Gates", new_block(f"gates {options}")]
        if kind in ("order", "changes"):
            related = filter(None, map(self.find, STANDARD[:3]))
            parts.append(f"See also {', '.join(f'[[{note.name}]]' for note in related)}.")
        return "\n\n".join(parts) + "\n"
