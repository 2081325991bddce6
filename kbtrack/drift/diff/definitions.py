"""Changes to the helpers, constants and variables that gates and selectors use."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.pairs import Pair, Pairs, used_by
from kbtrack.selection import layout
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import with_uses


class DefinitionChange(Change, frozen=True, kw_only=True):
    """A definition that gates use. It is reported once, with the kernels that it affects."""

    before: str | None = None
    after: str | None = None
    are_conditions: bool = False
    """Whether `before` and `after` are conditions, and not values."""
    borrowed: bool = False
    """Whether they are the conditions of its first kernel, since it has none of its own."""
    effect: str = ""


class HelperChange(DefinitionChange, frozen=True, tag="helper"):
    """A function or class."""


class PlatformChange(DefinitionChange, frozen=True, tag="platform"):
    """A method or function of one of vLLM's platforms."""


class ConstantChange(DefinitionChange, frozen=True, tag="constant"):
    """A module's or class's constant."""


class VariableChange(DefinitionChange, frozen=True, tag="variable"):
    """An environment variable's default, or how it is read."""


class ProbeChange(DefinitionChange, frozen=True, tag="probe"):
    """A C++ function that gates ask about the hardware."""


class Refactor(Change, frozen=True, tag="refactor"):
    """A definition that was rewritten to no effect."""


class MessageChange(Change, frozen=True, kw_only=True, tag="message"):
    """A definition that logs or raises other words."""

    before: list[str] = []
    after: list[str] = []


def kind_of(pair: Pair) -> type[DefinitionChange]:
    kinds: dict[str, type[DefinitionChange]] = {
        "constant": ConstantChange,
        "variable": VariableChange,
        "probe": ProbeChange,
    }
    on_platform = layout.module_name(pair.either.file).startswith(layout.PLATFORMS_MODULE)
    return kinds.get(pair.either.kind, PlatformChange if on_platform else HelperChange)


def _behind_unknowns(snapshot: Snapshot) -> set[str]:
    """The helpers whose results stand in conditions as unknowns, and what they use."""
    behind: set[str] = set()
    for kernel in snapshot.kernels.values():
        called = {unknown.expression.partition("(")[0] for unknown in kernel.unknowns}
        # Only its own: kernels share the names of methods, and a shared gate uses everyone's.
        own, gates = used_by(kernel.gates), {gate.method for gate in kernel.gates}
        helpers = (name for name in own if name.rpartition(".")[2] in called - gates)
        behind.update(with_uses(snapshot, helpers), own if called & gates else ())
    return behind


def remaining_changes(
    old: Snapshot, new: Snapshot, pairs: Pairs, reported: Collection[Pair]
) -> Iterator[Change]:
    """The definitions that changed neither a condition nor, as far as is known, an outcome."""
    behind_unknowns = set(pairs.of(_behind_unknowns(old), _behind_unknowns(new)))
    for pair in pairs.all():
        name = pair.name
        if kind_of(pair) is ProbeChange and pair.changed and pair.old and pair not in reported:
            summary = f"{name} {'changed' if pair.new else 'is gone'}"
            yield pair.change(ProbeChange, None, summary)
        elif pair in reported or not (pair.old and pair.new) or name in new.registries:
            continue  # A registry's lists are compared.
        elif pair in behind_unknowns and pair.may_matter:
            summary = f"{name} changed, and kbtrack can't tell what it gives"
            yield pair.change(kind_of(pair), None, summary)
        elif pair.rewritten:
            summary = f"{name} was rewritten; no kernel's condition changed"
            yield pair.change(Refactor, False, summary)
        elif pair.old.messages != pair.new.messages:
            was, now = list(pair.old.messages), list(pair.new.messages)
            summary = f"{name} has other messages"
            yield pair.change(MessageChange, False, summary, before=was, after=now)
