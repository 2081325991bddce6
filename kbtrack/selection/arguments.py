"""Fits the arguments of a scheme to its selector's parameters as one revision has them."""

from __future__ import annotations

import ast
import re
from difflib import SequenceMatcher
from typing import Any

from kbtrack.evaluator import Function, GiveUp, Instance
from kbtrack.selection.call_sites import call_sites
from kbtrack.selection.catalog import Scheme
from kbtrack.selection.simulation import Simulation


class Inexpressible(Exception):
    """The selector of this revision can't be asked about the scheme."""


def fitted_arguments(sim: Simulation, scheme: Scheme, selector: Function) -> dict[str, Any]:
    """The keyword arguments, evaluated on the current path."""
    code, wanted = selector.code, {**scheme.arguments, **scheme.if_accepted}
    named = code.parameters[len(scheme.positional) :]
    spare = [name for name in named if name not in wanted]
    kwargs = {}
    for name in sorted(wanted, key=named.__contains__):
        if name in named:
            kwargs[name] = sim.evaluate(wanted[name])
        elif spare and (heir := _heir(name, value := sim.evaluate(wanted[name]), spare, selector)):
            sim.vm.assume(f"the parameter {heir} of {code.name}() is the former {name}")
            kwargs[heir] = value
            spare.remove(heir)
        elif name in scheme.arguments:
            raise Inexpressible(f"{code.name}() has no {name} in this revision.")
    for name in spare:
        if name not in selector.defaults:
            kwargs[name] = _as_loaders_pass(sim, selector, name)
    return kwargs


def _heir(name: str, value: Any, spare: list[str], selector: Function) -> str | None:
    """The parameter that takes what one of another name took: the only one of the value's type."""
    arguments = selector.code.node.args
    declared = {arg.arg: arg.annotation for arg in (*arguments.args, *arguments.kwonlyargs)}
    fitting = [other for other in spare if _may_take(declared.get(other), value)]
    alike = [other for other in fitting if SequenceMatcher(None, name, other).ratio() > 0.6]
    if len(alike) == 1 or (len(fitting) == 1 and declared.get(fitting[0])):
        return (alike or fitting)[0]
    if fitting:
        reason = f"{selector.code.name}() has no {name}, which may now be {' or '.join(fitting)}"
        raise GiveUp(reason, selector.code.where)
    return None


def _may_take(annotation: ast.expr | None, value: Any) -> bool:
    if annotation is None:
        return True
    kind = value.cls.name if type(value) is Instance else type(value).__name__
    outermost = re.sub(r"\[.*\]", "", ast.unparse(annotation))
    return kind.removesuffix("Type") in re.findall(r"\w+", outermost)


def _as_loaders_pass(sim: Simulation, selector: Function, name: str) -> Any:
    """The literal that every loader passes for a new parameter, or else an unknown."""
    code, passed = selector.code, set[str | None]()
    for site in call_sites(sim.home, [code.name]):
        given = dict(zip(code.positional, site.node.args, strict=False))
        given |= {keyword.arg or "": keyword.value for keyword in site.node.keywords}
        node = given.get(name)
        passed.add(ast.unparse(node) if isinstance(node, ast.Constant) else None)
    if len(passed) == 1 and (literal := passed.pop()):
        return sim.evaluate(literal)
    return sim.vm.unknown(name, f"{name}: a parameter that the scheme lacks", code.where)
