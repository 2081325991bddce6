"""What statements may change, as far as their syntax and the module's own functions tell."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from kbtrack.code.names import (
    DEFINITIONS,
    FunctionNode,
    all_nodes,
    bound_names,
    parameter_defaults,
    read_names,
    root_name,
)

MUTATORS = frozenset(
    "add append clear difference_update discard extend insert intersection_update pop popitem "
    "remove reverse setdefault sort symmetric_difference_update update".split()
)
_LOG_LEVELS = frozenset({"debug", "info", "warning", "error", "exception"})
_FRESH = (ast.Constant, ast.JoinedStr, ast.Compare, ast.Lambda)
_BINDING = frozenset(
    {ast.For, ast.comprehension, ast.Assign, ast.AnnAssign, ast.NamedExpr, ast.AugAssign, ast.Call}
)
_ACTING = frozenset({*DEFINITIONS, ast.Attribute, ast.Subscript, ast.AugAssign, ast.Call, ast.Expr})
"""The kinds of node that can call or change something."""
_HIGHER_ORDER = frozenset("filter map max min reduce .reduce .sort sorted".split())
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__", "__init_subclass__")


def _bindings(nodes: Iterable[ast.AST]) -> Iterator[tuple[set[str], ast.expr]]:
    """The variables that are given a value, or a place in one, each with that value."""
    for node in nodes:
        if type(node) not in _BINDING:
            continue
        if isinstance(node, ast.Call):
            if getattr(node.func, "attr", "") in MUTATORS:
                yield from (({root_name(node.func) or ""}, argument) for argument in node.args)
        elif isinstance(node, ast.Assign):
            yield {n.id for n in all_nodes(node.targets) if type(n) is ast.Name}, node.value
        elif isinstance(node, ast.For | ast.comprehension):
            yield bound_names(all_nodes([node.target])), node.iter
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr | ast.AugAssign) and node.value:
            yield {root_name(node.target) or ""}, node.value


def aliasing_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables that may be bound to an object which existed before."""
    old = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.IfExp, ast.BoolOp)
    binding = (node for node in nodes if not isinstance(node, ast.Call | ast.AugAssign))
    return {name for names, value in _bindings(binding) if isinstance(value, old) for name in names}


class Aliases:
    """Which variables may share an object, because one was bound from the other."""

    def __init__(self, bindings: Iterable[tuple[set[str], ast.expr]]) -> None:
        self._sources: dict[str, set[str]] = defaultdict(set)
        self._holders: dict[str, set[str]] = defaultdict(set)
        for targets, value in bindings:
            for source in read_names(all_nodes([value])) if not isinstance(value, _FRESH) else ():
                self._holders[source] |= targets
                for target in targets:
                    self._sources[target].add(source)

    def sources(self, names: set[str]) -> set[str]:
        return _reached(names, self._sources)

    def holders(self, names: set[str]) -> set[str]:
        return _reached(names, self._holders)


def _reached(names: set[str], edges: dict[str, set[str]]) -> set[str]:
    reached, pending = set(names), list(names)
    while pending:
        further = edges.get(pending.pop(), set()) - reached
        reached |= further
        pending += further
    return reached


def _acting(nodes: list[ast.AST]) -> list[ast.AST]:
    return [node for node in nodes if type(node) in _ACTING]


def _roots(*expressions: ast.AST) -> set[str]:
    """The variables whose objects these may be, hold, or be a part of."""
    roots, pending = set(), list(expressions)
    for node in pending:
        match node:
            case ast.Name(name):
                roots.add(name)
            case ast.Attribute(inner) | ast.Subscript(inner) | ast.Call(inner) | ast.Starred(inner):
                pending.append(inner)
            case ast.NamedExpr(_, inner):
                pending.append(inner)
            case ast.IfExp(_, one, other):
                pending += one, other
            case ast.BoolOp(_, parts) | ast.Tuple(parts) | ast.List(parts) | ast.Dict(_, parts):
                pending += parts
    return roots


def _argument_roots(call: ast.Call) -> set[str]:
    return _roots(call.func, *call.args, *(keyword.value for keyword in call.keywords))


def _logs(call: ast.Call) -> bool:
    return getattr(call.func, "attr", "").removesuffix("_once") in _LOG_LEVELS


def changed_in_place(nodes: Iterable[ast.AST], data: set[str]) -> set[str]:
    """The names whose objects these nodes may change. `data` are the names of variables."""
    roots: set[str] = set()
    for node in nodes:
        if type(node) is ast.Attribute or type(node) is ast.Subscript:
            if type(node.ctx) is not ast.Load or getattr(node, "attr", "") in MUTATORS:
                roots |= _roots(node)
        elif type(node) is ast.AugAssign:
            only_rebinds = isinstance(node.value, _FRESH) and type(node.op) is not ast.Mult
            if not isinstance(node.target, ast.Name) or not only_rebinds:
                roots |= _roots(node.target)
        elif type(node) is ast.Call:
            if getattr(node.func, "id", "") in ("setattr", "delattr", "next") and node.args:
                roots |= _roots(node.args[0])
        elif type(node) is ast.Expr and type(node.value) is ast.Call and not _logs(node.value):
            # A call whose result is dropped is there for its effect.
            roots |= _argument_roots(node.value) & data
    return roots


def _callee_name(callee: ast.expr) -> str:
    return f".{callee.attr}" if isinstance(callee, ast.Attribute) else root_name(callee) or ""


class Summary(Struct):
    """What running something does to the module's variables."""

    reads: set[str] = set()
    rebinds: set[str] = set()
    changes: set[str] = set()
    returns: set[str] = set()
    changes_arguments: bool = False
    callees: set[str] = set()


class Effects:
    """What calling a module's own functions does. A method goes by its name alone: `.name`."""

    def __init__(self, nodes: list[ast.AST], data: set[str]) -> None:
        self._data = data
        self._bindings = list(_bindings(nodes))
        self._code: dict[str, list[ast.AST]] = defaultdict(list)
        self._owners: dict[ast.AST, str] = {}
        self._known: dict[str, Summary] = {}
        for node in nodes:
            if isinstance(node, FunctionNode):
                self._code[node.name].append(node)
            elif isinstance(node, ast.ClassDef):
                self._add_class(node)
        self._functions = self._code.keys() - data
        for targets, value in self._bindings:
            for target in targets & data:
                self._code[target].append(value)  # It may hold a function.

    @cached_property
    def _aliases(self) -> Aliases:
        return Aliases(self._bindings)

    def holders(self, names: set[str]) -> set[str]:
        """The variables through which a change to these can be seen."""
        return self._aliases.holders(names) & self._data if names else set()

    def _add_class(self, cls: ast.ClassDef) -> None:
        self._code[cls.name] += cls.bases
        for method in cls.body:
            if isinstance(method, FunctionNode):
                self._owners[method] = cls.name
                self._code[f".{method.name}"].append(method)
                if method.name in _CONSTRUCTORS or method.name == "__call__":
                    self._code[cls.name].append(method)

    def of(self, nodes: list[ast.AST]) -> Summary:
        """Of the nodes of a top-level statement, and of all that they call."""
        own = Summary(read_names(nodes))
        if not (acting := _acting(nodes)):
            return own
        own.changes, own.callees = self._changed(acting), self._callees(acting)
        return self._with_callees(own)

    def _with_callees(self, total: Summary) -> Summary:
        pending = list(total.callees)
        seen = set(pending)
        while pending:
            called = self._summary(pending.pop())
            total.reads |= called.reads
            total.rebinds |= called.rebinds
            total.changes |= called.changes
            pending += called.callees - seen
            seen |= called.callees
        if total.changes:
            # What it gets back from a function may be what is changed.
            for name in self._aliases.sources(total.changes) & self._functions:
                total.changes |= self._summary(name).returns & self._data
            total.changes |= self._aliases.sources(total.changes) & self._data
        return total

    def of_class_body(self, nodes: list[ast.AST]) -> Summary:
        """The same for the nodes of a class's body, whose own variables are left out."""
        acting = _acting(nodes)
        summary, own = Summary(changes=self._changed(acting)), bound_names(nodes)
        summary.callees = self._callees([n for n in acting if not isinstance(n, FunctionNode)])
        for node in acting:
            for decorator in node.decorator_list if isinstance(node, FunctionNode) else ():
                self._add_decorator(summary, decorator)
        self._with_callees(summary)
        aliases = summary.changes & own & aliasing_names(nodes)
        if aliases:
            summary.changes |= Aliases(_bindings(nodes)).sources(aliases) & self._data
        # A name of both the class and the module may stand for either.
        summary.changes -= own - self._data
        summary.rebinds |= {n for node in nodes if type(node) is ast.Global for n in node.names}
        return summary

    def _add_decorator(self, summary: Summary, decorator: ast.expr) -> None:
        """Without the wrapper that it only returns, which runs when the method is called."""
        name = _callee_name(decorator)
        function, *others = self._code.get(name) or [decorator]
        if type(decorator) is not ast.Name or type(function) is not ast.FunctionDef or others:
            summary.callees |= {name} & self._code.keys()
            return
        last = function.body[-1]
        wrapper = getattr(last.value, "id", None) if type(last) is ast.Return else None
        rest = [node for node in function.body[:-1] if getattr(node, "name", "") != wrapper]
        is_used = wrapper is None or wrapper in read_names(all_nodes(rest))
        self._add_function(summary, function, function.body if is_used else rest)

    def _changed(self, nodes: list[ast.AST]) -> set[str]:
        changed = changed_in_place(nodes, self._data)
        for node in nodes:
            if type(node) is ast.Call and self._changes_arguments(node.func):
                changed |= _argument_roots(node) - self._functions
                # What a function gives may be a variable's object, or one that it keeps.
                given = (*node.args, *(keyword.value for keyword in node.keywords))
                changed |= _roots(*(part for part in given if type(part) is ast.Call))
            elif isinstance(node, DEFINITIONS):
                decorators = filter(self._changes_arguments, node.decorator_list)
                changed |= _roots(*decorators) - self._functions
        return changed

    def _changes_arguments(self, callee: ast.expr) -> bool:
        name = _callee_name(callee.func if isinstance(callee, ast.Call) else callee)
        return name in self._code and self._summary(name).changes_arguments

    def _callees(self, nodes: list[ast.AST]) -> set[str]:
        called: list[ast.expr] = []
        names: set[str] = set()
        for node in nodes:
            if type(node) is ast.Call:
                called.append(node.func)
                if (name := _callee_name(node.func)) in self._code or name in _HIGHER_ORDER:
                    called += [*node.args, *(keyword.value for keyword in node.keywords)]
            elif isinstance(node, DEFINITIONS):
                called += node.decorator_list
                names.update([".__init_subclass__"] if getattr(node, "bases", None) else ())
        names.update(map(_callee_name, called))
        return names & self._code.keys()

    def _summary(self, name: str) -> Summary:
        if name not in self._known:
            summary = self._known[name] = Summary()
            for node in self._code[name]:
                if isinstance(node, FunctionNode):
                    self._add_function(summary, node, node.body)
                    continue
                nodes = all_nodes([node])
                summary.callees |= read_names(nodes) & self._code.keys()
                held = (self._summary(other) for other in sorted(summary.callees))
                summary.changes_arguments |= any(other.changes_arguments for other in held)
                for inner in nodes:
                    if isinstance(inner, ast.Lambda):
                        self._add_function(summary, inner, [inner.body])
        return self._known[name]

    def _add_function(
        self, summary: Summary, function: FunctionNode | ast.Lambda, body: Iterable[ast.AST]
    ) -> None:
        nodes = all_nodes(body)
        declared = {name for node in nodes if type(node) is ast.Global for name in node.names}
        bound = bound_names(nodes)
        argument_names = [n.arg for n in all_nodes([function.args]) if type(n) is ast.arg]
        parameters = {*argument_names, *(node.arg for node in nodes if type(node) is ast.arg)}
        local = (bound | parameters) - declared
        acting = _acting(nodes)
        changed = self._changed(acting)
        if changed & local - parameters:
            changed |= Aliases(_bindings(nodes)).sources(changed & local) & (self._data | local)
        if function in self._owners and "cls" in changed:
            summary.changes.add(self._owners[function])
        for name, default in parameter_defaults(function.args):
            if name in changed and not isinstance(default, _FRESH):  # All calls share it.
                holder = self._owners.get(function) or getattr(function, "name", "")
                summary.changes |= {holder} | read_names(all_nodes([default])) & self._data
        makes = argument_names[:1] if getattr(function, "name", "") in _CONSTRUCTORS else []
        summary.reads |= read_names(nodes) - local
        results = [node for node in nodes if type(node) is ast.Return] or nodes[:1]
        summary.returns |= read_names(all_nodes(results)) - local
        summary.rebinds |= declared & bound
        summary.changes |= changed - local
        summary.changes_arguments |= bool(changed & parameters - {*makes})
        summary.changes_arguments |= any(type(node) is ast.Nonlocal for node in nodes)
        summary.callees |= self._callees(acting)
