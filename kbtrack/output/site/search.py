"""What the search page looks through."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from kbtrack.devices import everyday_names
from kbtrack.output.site.addresses import view
from kbtrack.output.site.content import Content
from kbtrack.output.site.html import script
from kbtrack.output.site.notes import NotePage


def _entries(content: Content, notes: Sequence[NotePage]) -> Iterator[tuple[str, str, str, str]]:
    """Each one's kind, title, address and text."""
    pinned, products = content.pinned, everyday_names()
    for page in notes:
        note = page.result.note
        yield "note", note.title, quote(content.note_pages[note.path]), f"{page.text} {note.name}"
    for name, snapshot in content.kernels.items():
        kernel = snapshot.kernels[name]
        reasons = (refusal.reason for gate in kernel.gates for refusal in gate.refusals)
        used = dict.fromkeys(use.rpartition(".")[2] for gate in kernel.gates for use in gate.uses)
        parts = [kernel.condition, *reasons, kernel.file, ", ".join(used)]
        yield "kernel", name, quote(content.kernel_pages[name]), " · ".join(filter(None, parts))
    for name, registry in pinned.registries.items():
        platforms = ", ".join(registry.platforms)
        yield "registry", name, f"kernels.html#{quote(name)}", f"Lists kernels for {platforms}."
    for name in pinned.hardware:
        yield "hardware", name, view("index.html", gpu=name), ", ".join(products.get(name, ()))
    for name, scheme in pinned.schemes.items():
        address = view("timeline.html", scheme=name)
        yield "scheme", scheme.title or name, address, f"{name}, selected by {scheme.selector}"
    for step in reversed(content.steps):
        if step.diff and not step.diff.is_quiet:
            changes = [c.summary for c in step.diff.changes if c.behavioural is not False]
            text = " · ".join([*(group.summary for group in step.diff.groups), *changes])
            address = quote(content.change_pages[step.diff.new])
            yield "changes", f"{step.diff.old} → {step.diff.new}", address, text


def search_files(content: Content, notes: Sequence[NotePage]) -> dict[str, str]:
    keys = "kind", "title", "address", "text"
    entries = [dict(zip(keys, entry, strict=True)) for entry in _entries(content, notes)]
    return {"data/search.js": script("data/search.js", entries)}
