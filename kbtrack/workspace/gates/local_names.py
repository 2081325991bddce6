"""What the local names of a gate stand for, on each path through it."""

from __future__ import annotations

from dataclasses import dataclass

import libcst as cst

from kbtrack.workspace.gates import expressions as ex
from kbtrack.workspace.gates.records import GateTest, Guard, is_method

Path = tuple[Guard, ...]


def excludes(one: Path, other: Path) -> bool:
    return any(guard.negated() in other for guard in one)


def joined(one: Path, other: Path) -> Path:
    return tuple(dict.fromkeys((*one, *other)))


def collectors(function: cst.FunctionDef) -> set[str]:
    """The lists to which it adds reasons."""
    returns = (node.value for node in ex.descendants(function.body, cst.Return))
    returned = {name for value in returns if value for name in ex.variables(value)}
    grown = [
        call.func.value
        for call in ex.descendants(function.body, cst.Call)
        if isinstance(call.func, cst.Attribute) and call.func.attr.value in ("append", "extend")
    ]
    grown += [
        node.target
        for node in ex.descendants(function.body, cst.AugAssign)
        if isinstance(node.operator, cst.AddAssign) and isinstance(node.value, cst.List | cst.Call)
    ]
    return returned & {node.value for node in grown if isinstance(node, cst.Name)}


@dataclass(frozen=True)
class Binding:
    value: cst.BaseExpression
    unpacked: bool
    """Whether the name got only a part of the value, as in `ok, reason = gate()`."""
    text: str
    path: Path


class Locals:
    def __init__(self) -> None:
        self._bindings: dict[str, list[Binding]] = {}
        self.functions: dict[str, cst.FunctionDef] = {}
        self.tests: dict[GateTest, cst.BaseExpression] = {}

    def bind(self, target: cst.Name | cst.Tuple, value: cst.BaseExpression, path: Path) -> None:
        text = f"{ex.code(target)} = {ex.spelling(value)}"
        binding = Binding(value, isinstance(target, cst.Tuple), text, path)
        for name in ex.descendants(target, cst.Name):
            earlier = self._bindings.get(name.value, [])
            kept = [old for old in earlier if old.path[: len(path)] != path]
            self._bindings[name.value] = [*kept, binding]

    def bound(self, node: cst.CSTNode | None, path: Path) -> list[Binding]:
        """The assignments that a name may have its value from."""
        bindings = self._bindings.get(node.value, []) if isinstance(node, cst.Name) else []
        return [binding for binding in bindings if not excludes(binding.path, path)]

    def call_behind(self, node: cst.CSTNode | None, path: Path) -> cst.Call | None:
        """The call that a value is, or that a name was last given."""
        bindings = self.bound(node, path)
        value = bindings[-1].value if bindings else node
        return value if isinstance(value, cst.Call) else None

    def message(self, node: cst.BaseExpression) -> str | None:
        """A string's text, also where a function defined in the gate words it."""
        match node:
            case cst.Call(func=cst.Name(value=name)) if name in self.functions:
                return ex.formatted(self.functions[name], node)
        return ex.message(node)

    def asked(self, guards: Path, path: Path, necessarily: bool = False) -> tuple[str, ...]:
        """The calls of gates and of the kernel's methods whose no makes guards come out so."""
        callees = []
        for guard in guards:
            node = self.tests.get(guard.test)
            for operand in ex.failing(node, guard.holds, necessarily) if node else ():
                if call := self.call_behind(operand, path):
                    callee = ex.spelling(call.func)
                    if is_method(callee) or any(b.unpacked for b in self.bound(operand, path)):
                        callees.append(callee)
        return tuple(dict.fromkeys(callees))

    def relays(self, guard: Guard, call: cst.Call, path: Path) -> bool:
        """Whether a test only looks at what a call gave."""
        node = self.tests.get(guard.test)
        if node is None:
            return False
        if node is call or (isinstance(node, cst.NamedExpr) and node.value is call):
            return True
        names = [cst.Name(name) for name in ex.variables(node)]
        return bool(names) and all(self.call_behind(name, path) is call for name in names)
