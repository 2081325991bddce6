"""`site`: renders every page in memory, and then writes them."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from kbtrack.output.site.addresses import root_of
from kbtrack.output.site.changes import step_values
from kbtrack.output.site.content import Content, gather
from kbtrack.output.site.findings import grouped
from kbtrack.output.site.hardware import hardware_table
from kbtrack.output.site.html import Writer, script, templates
from kbtrack.output.site.kernels import KernelPages, kernel_groups
from kbtrack.output.site.matrix import matrix_files, software_text
from kbtrack.output.site.notes import NotePage, note_page
from kbtrack.output.site.output import write_files
from kbtrack.output.site.pictures import read_pictures
from kbtrack.output.site.quotations import kernel_mentions, review_cards
from kbtrack.output.site.search import search_files
from kbtrack.workspace.workspace import Workspace


class Site(msgspec.Struct, frozen=True, kw_only=True):
    index: str
    """The path of the front page."""
    revisions: list[str]
    kernels: int
    notes: int
    written: list[str]
    removed: list[str]


def _pages(
    content: Content, notes: list[NotePage], kernels: KernelPages
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each page's path, its template, and the values that only it needs."""
    software = {name: software_text(held) for name, held in content.catalog.software.items()}
    for name in ("index", "timeline"):
        yield f"{name}.html", f"{name}.html", {"software": software}
    for name in ("notes", "search"):
        yield f"{name}.html", f"{name}.html", {}
    findings = grouped((*content.lint.findings, *content.lint.suppressed))
    yield "findings.html", "findings.html", {"groups": findings}
    yield "review.html", "review.html", {"groups": findings, "cards": review_cards(content)}
    yield "kernels.html", "kernels.html", {"groups": kernel_groups(content), "wins": kernels.wins}
    mentions = kernel_mentions(content)
    for name, page in content.kernel_pages.items():
        yield page, "kernel.html", {**kernels.values(name), "mentions": mentions.get(name, [])}
    steps = [step_values(content, step) for step in content.steps]
    yield "changes.html", "changes.html", {"steps": steps}
    for values in steps:
        yield content.change_pages[values["step"].new.revision.name], "step.html", values
    for note in notes:
        yield content.note_pages[note.result.path], "note.html", {"page": note}


def _render(workspace: Workspace, content: Content) -> dict[str, bytes]:
    pictures, kernels = read_pictures(workspace, content.review), KernelPages(content)
    notes = [note_page(content, result, pictures) for result in content.review.notes]
    texts = {
        **matrix_files(content),
        **search_files(content, notes, kernels),
        "data/hardware.js": script("data/hardware.js", hardware_table(content)),
    }
    for page, template, values in _pages(content, notes, kernels):
        writer = Writer(page, content.kernel_pages)
        texts[page] = (
            templates()
            .get_template(template)
            .render(values, content=content, w=writer, root=root_of(page))
        )
    static = resources.files("kbtrack.output.site") / "static"
    return {
        # Without it, GitHub Pages leaves out names that start with an underscore.
        ".nojekyll": b"",
        **{f"static/{file.name}": file.read_bytes() for file in static.iterdir()},
        **{picture.file: picture.data for picture in pictures.values()},
        **{name: text.encode(errors="backslashreplace") for name, text in texts.items()},
    }


def build_site(workspace: Workspace, folder: str | Path) -> Site:
    """Write the knowledge base as a static site. Files that aren't the site's are left alone."""
    target = workspace.cwd / Path(folder).expanduser()
    content = gather(workspace)
    written, removed = write_files(target, dict(sorted(_render(workspace, content).items())))
    return Site(
        index=str(target / "index.html"),
        revisions=[snapshot.revision.name for snapshot in content.snapshots],
        kernels=len(content.kernels),
        notes=len(content.review.notes),
        written=written,
        removed=removed,
    )
