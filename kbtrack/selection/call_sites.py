"""Where vLLM's loaders call a domain's selectors, and which selectors were renamed."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kbtrack.evaluator import Where
from kbtrack.selection import layout
from kbtrack.selection.catalog import Scheme
from kbtrack.selection.domain import domain_data
from kbtrack.selection.home import Home
from kbtrack.selection.registries import WrittenRegistry


@dataclass(frozen=True)
class CallSite:
    holder: str
    """The dotted name of the top-level class or function that makes the call."""
    selector: str
    where: Where
    node: ast.Call

    @property
    def caller(self) -> str:
        return self.holder.rpartition(".")[2]


def call_sites(home: Home, selectors: Collection[str]) -> list[CallSite]:
    sites = []
    for path in home.users:
        for top, nodes in home.program.naming(path, [f"{name}(" for name in sorted(selectors)]):
            for node in nodes:
                callee = getattr(node, "func", None)
                name = getattr(callee, "id", None) or getattr(callee, "attr", None)
                if isinstance(node, ast.Call) and name in selectors:
                    holder = f"{layout.module_name(path)}.{getattr(top, 'name', '<module>')}"
                    sites.append(CallSite(holder, str(name), Where(path, node.lineno), node))
    return sites


def renamed_selectors(
    home: Home, registries: Sequence[WrittenRegistry], schemes: Collection[Scheme]
) -> dict[str, str]:
    """For each selector that is gone, the one new selector that its schemes' loaders now call."""
    unit = home.program.unit_at(f"{home.folder}__init__.py") if registries else None
    described = {scheme.selector for scheme in schemes}
    gone = described - unit.outline.groups.keys() if unit else set()
    new = {name for registry in registries for name in registry.selectors} - described
    if not gone or not new:
        return {}
    loaders = domain_data(home.domain.name, "loaders").get("loader", ())
    routes = [route for loader in loaders for route in loader["routes"]]
    sites, renamed = call_sites(home, new), {}
    for selector in sorted(gone):
        served = {scheme.name for scheme in schemes if scheme.selector == selector}
        # A class that loads other formats too may call the new selector for those.
        callers = {
            name
            for r in routes
            if r["schemes"] and served >= {*r["schemes"]}
            for name in r["classes"]
        }
        called = {site.selector for site in sites if site.caller in callers}
        if len(called) == 1:
            renamed[selector] = called.pop()
    return renamed
