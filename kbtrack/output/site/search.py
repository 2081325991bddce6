"""What the search page looks through."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from urllib.parse import quote

import msgspec

from kbtrack.devices import everyday_names
from kbtrack.output.site.addresses import view
from kbtrack.output.site.content import Content
from kbtrack.output.site.findings import grouped
from kbtrack.output.site.html import script
from kbtrack.output.site.kernels import KernelPages
from kbtrack.output.site.notes import NotePage
from kbtrack.snapshot.names import backend_names, domain_title


class Entry(msgspec.Struct, omit_defaults=True):
    kind: str
    title: str
    address: str
    text: str
    status: str = ""
    hardware: Sequence[str] = ()
    """A GPU's name finds it if that GPU is among these."""
    wins: Sequence[str] = ()
    """Those of them on which a kernel is selected, which ranks it higher."""


def _kernels(content: Content, pages: KernelPages) -> Iterator[Entry]:
    findings = [*content.lint.findings, *content.lint.suppressed]
    for name, snapshot in content.kernels.items():
        kernel = snapshot.kernels[name]
        wins = [win for win in pages.wins(name) if win.software == content.software]
        schemes = dict.fromkeys(snapshot.schemes[win.scheme].title for win in wins)
        parts = [
            domain_title(kernel.domain),
            ", ".join(sorted(backend_names(kernel))),
            f"wins for {', '.join(schemes)}" if schemes else "",
            *dict.fromkeys(finding.rule for finding in findings if finding.kernel == name),
            *dict.fromkeys(refusal.reason for gate in kernel.gates for refusal in gate.refusals),
            kernel.machine_condition,
            kernel.file,
            ", ".join(dict.fromkeys(u.rpartition(".")[2] for g in kernel.gates for u in g.uses)),
        ]
        yield Entry(
            "kernel",
            name,
            quote(content.kernel_pages[name]),
            " · ".join(filter(None, parts)),
            status="" if snapshot is content.pinned else f"last in {snapshot.revision.name}",
            hardware=pages.accepting(name),
            wins=sorted({hardware for win in wins for hardware in win.hardware}),
        )


def _findings(content: Content) -> Iterator[Entry]:
    hardware = content.pinned.hardware
    for group in grouped((*content.lint.findings, *content.lint.suppressed)):
        for number, finding in enumerate(group.findings):
            yield Entry(
                "finding",
                f"{finding.rule}: {finding.kernel or finding.file}",
                f"findings.html#{quote(group.id)}-{number}",
                f"{finding.message} {group.title}.",
                status=group.severity,
                hardware=[name for name, h in hardware.items() if h.platform in finding.platforms],
            )


def _changes(content: Content) -> Iterator[Entry]:
    for step in reversed(content.steps):
        if (diff := step.diff) is None:
            continue
        page, span = quote(content.change_pages[diff.new]), f"{diff.old} → {diff.new}"
        for group in diff.groups:
            kernels = dict.fromkeys(
                kernel
                for c in diff.outcomes
                if c.hardware in group.hardware
                and c.scheme in group.schemes
                and c.software in group.software
                for kernel in (c.before, c.after)
                if kernel
            )
            parts = [group.cause, *map(content.scheme_title, group.schemes), *kernels]
            address = view(page, gpu=", ".join(group.hardware))
            title, text = f"{span}: {group.summary}", " · ".join(parts)
            yield Entry("change", title, address, text, hardware=group.hardware)
        for change in diff.changes:
            if change.behavioural is not False:
                status = "" if change.behavioural else "undecided"
                title, text = f"{span}: {change.summary}", ", ".join(change.kernels)
                yield Entry("change", title, f"{page}#report", text, status)


def _entries(content: Content, notes: Sequence[NotePage], pages: KernelPages) -> Iterator[Entry]:
    pinned, products = content.pinned, everyday_names()
    for name in pinned.hardware:
        title, text = content.device_title(name), ", ".join(products.get(name, ()))
        yield Entry(
            "hardware", title, view("index.html", gpu=name), text, wins=[name], hardware=[name]
        )
    for page in notes:
        note, address = page.result.note, quote(content.note_pages[page.result.path])
        yield Entry("note", note.title, address, f"{page.text} {note.name}", page.result.verdict)
    yield from _kernels(content, pages)
    for name, registry in pinned.registries.items():
        text = f"Lists kernels for {', '.join(registry.platforms)}."
        yield Entry("registry", name, f"kernels.html#{quote(name)}", text)
    for name, scheme in pinned.schemes.items():
        address, text = view("timeline.html", scheme=name), f"{name}, selected by {scheme.selector}"
        yield Entry("scheme", content.scheme_title(name), address, text)
    yield from _findings(content)
    yield from _changes(content)


def search_files(content: Content, notes: Sequence[NotePage], pages: KernelPages) -> dict[str, str]:
    return {"data/search.js": script("data/search.js", list(_entries(content, notes, pages)))}
