"""What may stand for a condition in a claim: a name of hardware, or a call of a helper."""

from __future__ import annotations

import ast
from typing import Any

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.notation import PLATFORMS
from kbtrack.devices import find_in_text
from kbtrack.selection import layout
from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot.model import Snapshot
from kbtrack.wiki.claims.memory import recall
from kbtrack.workspace.revision import Revision


def device_condition(catalog: Catalog, text: str) -> str | None:
    """For `sm90`, `H100` or `Hopper` exactly that hardware, and for `sm90+` all from it on."""
    name = text.strip().removesuffix("+")
    if name in PLATFORMS or len(name) > 60 or "(" in name or "=" in name:
        return None
    named = [devices for a, b, devices in find_in_text(catalog, name) if b - a == len(name)]
    if not named:
        return None
    if not text.strip().endswith("+"):
        return " or ".join(
            f"({Condition.on_device(d.platform, d.capability, d.gfx)})" for d in named[0]
        )
    capabilities = [device.capability for device in named[0] if device.capability]
    return f"cuda and capability >= {min(capabilities)}" if capabilities else None


def helpers_named(snapshot: Snapshot, name: str) -> list[str]:
    """The functions that gates use and that have this name. A unique end of one will do."""
    functions = [n for n, known in snapshot.definitions.items() if known.kind == "function"]
    names = [n for n in functions if n.endswith(f".{name}")]
    names = names or [n for n in functions if n.endswith(f"_{name}")]
    return names if len({n.rpartition(".")[2] for n in names}) == 1 else []


def helper_condition(
    revision: Revision, snapshot: Snapshot, call: ast.Call
) -> tuple[str, str] | None:
    """When a call with literal arguments is true, and the helper's name."""
    names = helpers_named(snapshot, ast.unparse(call.func).rpartition(".")[2])
    try:
        arguments = tuple(map(ast.literal_eval, call.args))
    except (ValueError, TypeError):
        return None
    if not names or call.keywords:
        return None
    helper = names[0].rpartition(".")[2]
    printed = {snapshot.definitions[name].condition for name in names}
    if not arguments and len(printed) == 1 and (condition := printed.pop()):
        return condition, helper
    of_platform = any(
        name.startswith(layout.PLATFORMS_MODULE) and "." in snapshot.definitions[name].short
        for name in names
    )
    if not of_platform and len(names) > 1:
        return None
    condition = recall(
        revision,
        ("helper", names[0], repr(arguments)),
        lambda: _explored(revision, names[0], of_platform, arguments),
        str | None,
    )
    return (condition, helper) if condition else None


def _explored(
    revision: Revision, dotted: str, of_platform: bool, arguments: tuple[Any, ...]
) -> str | None:
    from kbtrack.selection.symbolic import Verdict

    sim, explorer = revision.analysis.sim, revision.analysis.explorer

    def work() -> Verdict:
        if of_platform:
            function = sim.vm.attribute(sim.current_platform(), dotted.rpartition(".")[2])
        else:
            function = sim.resolve(dotted)
        return Verdict(bool(sim.vm.call(function, arguments)))

    explored = explorer.explore(work)
    space = explorer.space([explored])
    # A call that is never true is miswritten, as one with the wrong arguments is.
    return space.text(space.union(explored.passing)) if explored.passing else None
