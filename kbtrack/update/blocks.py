"""What each kind of generated block says. None of it is vLLM's code."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

import msgspec

from kbtrack.drift.diff import Diff, diff_revisions
from kbtrack.drift.findings import Finding, Lint, lint
from kbtrack.drift.findings.model import SEVERITIES
from kbtrack.drift.history import blame_diff
from kbtrack.output.report.changes import diff_blocks
from kbtrack.output.report.findings import lint_blocks
from kbtrack.output.report.matrix import matrix_blocks
from kbtrack.output.report.subjects import condition_listing, gate_items, order_blocks, wins_text
from kbtrack.selection.records import LINEAR, Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_registry, matching, require_kernel
from kbtrack.source.spelling import commit_hash, release_name
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Paragraph,
    Strong,
    Table,
    Text,
    at,
    bullets,
    steady,
    to_markdown,
)
from kbtrack.support.errors import InputError, KbtrackError, did_you_mean
from kbtrack.support.results import key_for
from kbtrack.wiki.notes.markers import Generated
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.options import Options, domain_option, parse_options
from kbtrack.wiki.notes.wording import note_link, shorten
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

_OF_FACTS = ("matrix", "order", "gates", "findings")


class GoneError(InputError):
    """The revision has no such registry or kernel."""


def facts_key(snapshot: Snapshot) -> tuple[object, ...]:
    """The same for two snapshots that differ only in their revision."""
    return snapshot.analyser, snapshot.machine_data, snapshot.reads


class Renderer:
    def __init__(self, workspace: Workspace, revision: Revision, diff: Diff | None) -> None:
        """`diff` is this run's, if it is worth recording."""
        self.workspace, self.revision, self.diff = workspace, revision, diff
        self.snapshot, self.rev = revision.snapshot, revision.name

    @cached_property
    def lint(self) -> Lint:
        """Kept by the facts, which most commits share: the solver costs more than all the rest."""
        suppressions = self.workspace.config.suppress
        question = "findings", facts_key(self.snapshot), suppressions
        known = self.workspace.results.recall(
            question, lambda: lint(self.snapshot, suppressions, self.revision.catalog), Lint
        )
        return msgspec.structs.replace(known, revision=self.rev)

    @cached_property
    def _facts(self) -> str:
        grounds = facts_key(self.snapshot), self.workspace.config, self.revision.catalog.digest
        return key_for(__name__, grounds).digest.hex()

    def markdown(self, block: Generated) -> str | None:
        """None leaves the block as it is. What rests on the facts alone is kept by them."""

        def work() -> str | None:
            content = self.render(block)
            return None if content is None else to_markdown(content)

        # Other hardware than the catalogue's takes an analysis, which may read more.
        if block.kind not in _OF_FACTS or "hardware" in parse_options(block.header):
            return work()
        question = self._facts, block.header, block.written_for_header
        return self.workspace.results.recall(question, work, str | None)

    def render(self, block: Generated) -> list[Block] | None:
        """None leaves the block as it is."""
        options = parse_options(block.header)
        if block.kind == "changes":
            return self._changes(block, options)
        kinds = {
            "matrix": self._matrix,
            "order": self._order,
            "gates": self._gates,
            "findings": self._findings,
            "deployments": self._deployments,
        }
        try:
            return list(map(steady, kinds[block.kind](options))) if block.kind in kinds else None
        except GoneError as error:
            if block.written_for_header:  # So it is no typing mistake.
                return [Paragraph(str(error).replace(f"vLLM {self.rev} ", "The pinned vLLM "))]
            raise

    def _matrix(self, options: Options) -> list[Block]:
        [software] = options.get("software", [self.workspace.config.default_software])
        snapshot, hardware = self.revision.snapshot_on(options.get("hardware", []))
        layer = options["layer"][0] if "layer" in options else None
        if layer not in (None, "all", *snapshot.domains):
            raise GoneError(f"vLLM {self.rev} has no {layer} selector that kbtrack can read.")
        software = self.revision.catalog.software_name(software)
        return matrix_blocks(snapshot, options.get("schemes", []), hardware, software, layer)

    def _deployments(self, options: Options) -> list[Block]:
        from kbtrack.deployments.named import Deployments
        from kbtrack.output.report.deployments import deployment_blocks

        deployments, blocks = Deployments(self.workspace), list[Block]()
        for name in matching("deployment", deployments.names, options.get("names", [])):
            try:
                blocks += deployment_blocks(deployments.answer(name, self.revision))
            except KbtrackError as error:
                blocks.append(Paragraph([Strong(name), f" could not be read: {error}"]))
        return blocks or [Paragraph("The configuration names no deployment.")]

    def _registries(self, options: Options) -> list[Registry]:
        registries = []
        for name in options.get("registry", ()):
            registry = find_registry(self.snapshot, name)
            if registry is None:
                known = [n for r in self.snapshot.registries.values() for n in (r.name, r.short)]
                raise GoneError(
                    f"vLLM {self.rev} has no registry {name}.{did_you_mean(name, known)}"
                )
            registries.append(registry)
        return registries or list(self.snapshot.registries.values())

    def _platforms(self, options: Options) -> list[str]:
        known = dict.fromkeys(info.platform for info in self.snapshot.hardware.values())
        known |= dict.fromkeys(p for r in self.snapshot.registries.values() for p in r.platforms)
        return matching("platform", list(known), [p.lower() for p in options.get("platform", ())])

    def _order(self, options: Options) -> list[Block]:
        blocks: list[Block] = []
        [layer] = options.get("layer", [LINEAR])
        for registry in self._registries(options) if layer in (LINEAR, "all") else ():
            lists = order_blocks(self.snapshot, registry, self._platforms(options))
            blocks.append(
                Paragraph([Code(registry.name), " (", at(registry.file, registry.line), ")"])
            )
            blocks += lists or [Paragraph("It has no list for this platform.")]
        # Their order depends on the scheme and the machine, so no one list can show it.
        rows: list[list[Text]] = [
            [Code(kernel.name), ", ".join(kernel.backends), wins_text(self.snapshot, kernel.name)]
            for kernel in self._backends(options)
        ]
        return [*blocks, Table(["class", "backend", "wins by default"], rows)] if rows else blocks

    def _backends(self, options: Options) -> list[Kernel]:
        """The candidates of the layers that have no registry."""
        platforms, [layer] = self._platforms(options), options.get("layer", [LINEAR])
        return [
            kernel
            for _, kernel in sorted(self.snapshot.kernels.items())
            if kernel.domain != LINEAR and layer in (kernel.domain, "all")
            if "platform" not in options or set(kernel.tried_on) & set(platforms)
        ]

    def _named_kernels(self, options: Options) -> list[str]:
        names, domain = [], domain_option(options)
        known = [name for name, k in self.snapshot.kernels.items() if domain in (None, k.domain)]
        try:
            for pattern in options.get("kernels", ()):
                if "*" in pattern or "?" in pattern:
                    names += matching("kernel", known, [pattern])
                else:
                    names.append(require_kernel(self.snapshot, pattern, domain=domain).name)
        except InputError as error:
            raise GoneError(str(error)) from None
        return names

    def _listed_kernels(self, options: Options) -> list[str]:
        """Linear kernels in their registries' order, and the backends of other layers by name."""
        platforms, [layer] = self._platforms(options), options.get("layer", [LINEAR])
        registries = self._registries(options) if layer in (LINEAR, "all") else []
        backends = [kernel.name for kernel in self._backends(options)]
        return [*(k for r in registries for p in platforms for k in r.order(p)), *backends]

    def _gates(self, options: Options) -> list[Block]:
        listed = self._listed_kernels(options)
        names = self._named_kernels(options) or listed
        if "registry" in options or "platform" in options:
            names = [name for name in names if name in listed]
        kernels = [
            self.snapshot.kernels[n] for n in dict.fromkeys(names) if n in self.snapshot.kernels
        ]
        return [block for k in kernels for block in self._kernel(k)] or [Paragraph("No kernels.")]

    def _kernel(self, kernel: Kernel) -> list[Block]:
        wins = wins_text(self.snapshot, kernel.name)
        where = f" wins by default for {wins}." if wins else " wins nowhere by default."
        return [
            Paragraph([Strong(kernel.name), where, " It passes when:"]),
            condition_listing(kernel.condition),
            Bullets(gate_items(kernel)),
        ]

    def _findings(self, options: Options) -> list[Block]:
        severities = matching("severity", SEVERITIES, options.get("severity", []))

        def chosen(findings: Iterable[Finding]) -> list[Finding]:
            return [
                finding
                for finding in findings
                if finding.severity in severities
                and domain_option(options) in (None, finding.domain)
                and any(fnmatchcase(finding.rule, p) for p in options.get("rule", "*"))
                and any(fnmatchcase(finding.kernel or "", p) for p in options.get("kernels", "*"))
            ]

        *rest, total = lint_blocks(
            Lint(self.rev, chosen(self.lint.findings), chosen(self.lint.suppressed))
        )
        return [total, *rest]

    def _revision(self, name: str) -> str:
        """Only what needs no git remote and opens no path."""
        if name in (self.rev, self.workspace.pin) or release_name(name):
            return release_name(name) or name
        known = self.workspace.stored_revision(name)
        if known is None and commit_hash(name):
            known = self.workspace.sources.commit_at_hand(name)
        if known:
            return known.name
        raise InputError(f"{name} is no release, and in no snapshot or repository at hand.")

    def _before(self, rev: str) -> str | None:
        if self.diff and self.diff.new == rev:
            return self.diff.old
        names = [revision.name for revision in self.workspace.store.revisions()]
        return names[names.index(rev) - 1] if rev in names[1:] else None

    def _changes(self, block: Generated, options: Options) -> list[Block] | None:
        # What is past doesn't change, and its snapshots need not be kept.
        if block.written_for_header and ("to" in options or self.diff is None):
            return None
        new = self._revision(options.get("to", [self.rev])[0])
        old = self._revision(options["from"][0]) if "from" in options else self._before(new)
        if old is None:
            return [Paragraph("There is no earlier revision to compare with yet.")]
        narrowed = options.get("hardware", []), options.get("schemes", [])
        diff = self.diff
        if diff is None or (diff.old, diff.new) != (old, new) or any(narrowed):
            diff = diff_revisions(self.workspace, old, new, *narrowed)
            blame_diff(self.workspace, diff)
        return diff_blocks(diff, source=False)


def index_blocks(notes: Iterable[Note], host: Note) -> list[Block]:
    folders: dict[str, list[Note]] = {}
    for note in sorted(notes, key=lambda note: note.name):
        folders.setdefault(posixpath.dirname(note.name), []).append(note)
    blocks: list[Block] = []
    for folder, members in sorted(folders.items()):
        blocks += [Heading(folder)] if folder else []
        blocks.append(bullets(note_link(note, host, shorten(note.title, 120)) for note in members))
    return blocks
