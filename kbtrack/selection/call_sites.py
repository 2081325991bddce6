"""Where vLLM's loaders call a domain's selectors, and which selectors were renamed."""

from __future__ import annotations

import ast
import re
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


def call_sites(
    home: Home, selectors: Collection[str], paths: Sequence[str] | None = None
) -> list[CallSite]:
    """In some files, or else in all that import from the domain's folder."""
    sites = []
    for path in home.users if paths is None else paths:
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
    if not registries:
        return _renamed_without_registries(home, schemes)
    unit = home.program.unit_at(f"{home.folder}__init__.py")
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


def _renamed_without_registries(home: Home, schemes: Collection[Scheme]) -> dict[str, str]:
    """A new selector is in the same module, and is declared to give one of the domain's classes."""
    known_callers, renamed = domain_data(home.domain.name, "callers"), {}
    modules = {scheme.selector: scheme.module or home.selectors for scheme in schemes}
    for selector, callers in known_callers.items():
        module = modules.get(selector)
        unit = home.program.unit_at(f"{module.replace('.', '/')}.py") if module else None
        if unit is None or selector in unit.outline.groups:
            continue
        functions = (node for node in unit.tree.body if isinstance(node, ast.FunctionDef))
        new = {node.name for node in functions if _gives(node, home.domain.bases)} - modules.keys()
        headers = [f"class {name}(" for name in callers]
        paths = home.program.reader.search(f"{layout.PACKAGE}/", *headers) if new else ()
        called = {site.selector for site in call_sites(home, new, paths) if site.caller in callers}
        if len(called) == 1:
            renamed[selector] = called.pop()
    return renamed


def _gives(function: ast.FunctionDef, classes: Collection[str]) -> bool:
    """One of these classes, and not a list of them as a selector's look-up of a backend does."""
    declared = ast.unparse(function.returns) if function.returns else ""
    return not declared.startswith("list") and not {*re.findall(r"\w+", declared)}.isdisjoint(
        classes
    )
