"""Compiles expressions to host closures, each of which takes a frame and gives a value."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from kbtrack.code.names import parameter_defaults
from kbtrack.evaluator import attributes, comprehensions, functions, operators, text
from kbtrack.evaluator.compiling import unsupported
from kbtrack.evaluator.frames import Expression, Frame, Statement, Store
from kbtrack.evaluator.open_values import Open, Term, settle
from kbtrack.evaluator.signals import MISSING, GiveUp
from kbtrack.evaluator.units import Code, Unit
from kbtrack.evaluator.values import Class, Function, Instance, Super

SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|",
    ast.BitXor: "^", ast.MatMult: "@", ast.USub: "-", ast.UAdd: "+", ast.Invert: "~",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
_ORDER_FREE = frozenset({"all", "any", "frozenset", "set", "sum"})
_SPECIAL_ARGUMENTS = frozenset({ast.Starred, ast.GeneratorExp})


def _comparison(op: ast.cmpop) -> Callable[[Any, Any, Any], Any]:
    match op:
        case ast.Is():
            return operators.identical
        case ast.IsNot():
            return lambda vm, left, right: not operators.identical(vm, left, right)
        case ast.In():
            return lambda vm, left, right: operators.contains(vm, right, left)
        case ast.NotIn():
            return lambda vm, left, right: not operators.contains(vm, right, left)
    symbol = SYMBOLS[type(op)]
    return lambda vm, left, right: operators.compare(vm, symbol, left, right)


class ExpressionCompiler(ABC):
    def __init__(self, unit: Unit, code: Code | None = None) -> None:
        self.unit = unit
        self.code = code

    @abstractmethod
    def block(self, nodes: list[ast.stmt]) -> Statement: ...

    @abstractmethod
    def code_of(self, node: ast.FunctionDef | ast.Lambda) -> Code: ...

    def expression(self, node: ast.expr | None) -> Expression:
        if node is None:
            return lambda frame: None
        method = getattr(self, f"_{type(node).__name__}", None)
        compiled: Expression = method(node) if method else unsupported(node)
        return compiled

    def store_name(self, name: str) -> Store:
        if self.code is not None and name in self.code.globals:
            return lambda frame, value: frame.module.scope.set(name, value)
        if self.code is not None and name in self.code.nonlocals:

            def store_outer(frame: Frame, value: Any) -> None:
                variables = frame.holder(name).vars
                frame.vm.mutate(variables)
                variables[name] = value

            return store_outer
        return lambda frame, value: frame.vars.__setitem__(name, value)

    def function(self, node: ast.FunctionDef | ast.Lambda) -> Expression:
        code = self.code_of(node)
        defaults = [(name, self.expression(value)) for name, value in parameter_defaults(node.args)]
        return lambda frame: functions.create(frame, code, {n: v(frame) for n, v in defaults})

    _Lambda = function

    def _Constant(self, node: ast.Constant) -> Expression:
        value = node.value
        return unsupported(node) if isinstance(value, complex) else lambda frame: value

    def _Name(self, node: ast.Name) -> Expression:
        name = node.id

        def load(frame: Frame) -> Any:
            try:
                return frame.vars[name]
            except KeyError:
                return frame.load(name)

        def load_outer(frame: Frame) -> Any:
            if name in frame.vars or frame.parent is not None:
                return frame.load(name)
            module = frame.module
            known = module.constants.get(name)
            if known is not None and not (run := frame.vm.run).globals:
                if known[1]:
                    run.touched.add((frame.vm.definition, known[1]))
                return known[0]
            value = module.get(name)
            return frame.vm.builtin(name) if value is MISSING else value

        def load_builtin(frame: Frame) -> Any:
            if name in frame.vars or frame.parent is not None or frame.vm.run.globals:
                return frame.load(name)
            return frame.module.load(name) if frame.module.presets else frame.vm.builtin(name)

        if self.code is None:
            return lambda frame: frame.load(name)
        if name in self.code.locals:
            return load
        outline = self.unit.outline
        may_be_global = name in outline.groups or outline.stars or name.startswith("__")
        return load_outer if may_be_global else load_builtin

    def _Attribute(self, node: ast.Attribute) -> Expression:
        owner, name = self.expression(node.value), node.attr
        variable = getattr(node.value, "id", None)

        def load(frame: Frame) -> Any:
            value = frame.vars[variable] if variable in frame.vars else owner(frame)
            kind = type(value)
            if kind is Instance:
                if name in value.attrs:
                    return value.attrs[name]
                attribute = attributes.of_instance(frame.vm, value, name)
            elif kind is Class and value.members and name in value.members:
                return value.members[name]
            else:
                attribute = attributes.find(frame.vm, value, name)
            if attribute is MISSING:
                raise attributes.missing(frame.vm, value, name)
            return attribute

        return load

    def _Subscript(self, node: ast.Subscript) -> Expression:
        owner, index = self.expression(node.value), self.expression(node.slice)

        def load(frame: Frame) -> Any:
            value = owner(frame)
            if type(value) is Class and value.flavour != "enum":
                if value.lookup("__class_getitem__") is not MISSING:
                    raise GiveUp(f"{value.name}[...]")
                return value  # Type arguments don't matter, and may be costly to evaluate.
            return operators.get_item(frame.vm, value, index(frame))

        return load

    def _Slice(self, node: ast.Slice) -> Expression:
        parts = [self.expression(part) for part in (node.lower, node.upper, node.step)]
        return lambda frame: slice(*(settle(part(frame)) for part in parts))

    def _BoolOp(self, node: ast.BoolOp) -> Expression:
        *leading, last = map(self.expression, node.values)
        stop_at = isinstance(node.op, ast.Or)

        def evaluate(frame: Frame) -> Any:
            for operand in leading:
                value = operand(frame)
                if bool(value) is stop_at:
                    return stop_at if type(value) is Term and value.kind is bool else value
            return last(frame)

        return evaluate

    def _UnaryOp(self, node: ast.UnaryOp) -> Expression:
        operand = self.expression(node.operand)
        if isinstance(node.op, ast.Not):
            return lambda frame: not operand(frame)
        if isinstance(node.op, ast.USub) and type(getattr(node.operand, "value", None)) is int:
            negative = ast.literal_eval(node)
            return lambda frame: negative
        symbol = SYMBOLS[type(node.op)]
        return lambda frame: operators.unary(frame.vm, symbol, operand(frame))

    def _BinOp(self, node: ast.BinOp) -> Expression:
        left, right = self.expression(node.left), self.expression(node.right)
        symbol = SYMBOLS[type(node.op)]
        return lambda frame: operators.binary(frame.vm, symbol, left(frame), right(frame))

    def _Compare(self, node: ast.Compare) -> Expression:
        first = self.expression(node.left)
        match node.ops, node.comparators:
            case [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]:
                return _none_test(first, op)
        *links, (test, last) = [
            (_comparison(op), self.expression(operand))
            for op, operand in zip(node.ops, node.comparators, strict=True)
        ]

        def equal(frame: Frame) -> Any:
            left, right = first(frame), last(frame)
            kind = type(left)
            if kind is type(right):
                if kind is str or kind is int:
                    return left == right
                if kind is Instance and left.cls.by_identity and right.cls.by_identity:
                    return left is right
            return test(frame.vm, left, right)

        def evaluate(frame: Frame) -> Any:
            left = first(frame)
            for holds, operand in links:
                right = operand(frame)
                if not holds(frame.vm, left, right):
                    return False
                left = right
            return test(frame.vm, left, last(frame))

        def single(frame: Frame) -> Any:
            return test(frame.vm, first(frame), last(frame))

        return evaluate if links else equal if isinstance(node.ops[0], ast.Eq) else single

    def _IfExp(self, node: ast.IfExp) -> Expression:
        test, body, orelse = map(self.expression, (node.test, node.body, node.orelse))
        return lambda frame: body(frame) if test(frame) else orelse(frame)

    def _NamedExpr(self, node: ast.NamedExpr) -> Expression:
        store, load = self.store_name(node.target.id), self.expression(node.value)

        def evaluate(frame: Frame) -> Any:
            value = load(frame)
            while frame.inline:
                if frame.parent is None:
                    raise GiveUp(":= in a comprehension outside a function")
                frame = frame.parent
            store(frame, value)
            return value

        return evaluate

    def _JoinedStr(self, node: ast.JoinedStr) -> Expression:
        parts = self._items(node.values)
        return lambda frame: text.concatenate(frame.vm, parts(frame))

    def _FormattedValue(self, node: ast.FormattedValue) -> Expression:
        value = self.expression(node.value)
        spec = self.expression(node.format_spec or ast.Constant(""))
        conversion = chr(node.conversion) if node.conversion > 0 else ""

        def plain(frame: Frame) -> Any:
            shown = value(frame)
            return shown if type(shown) is str else text.format_value(frame.vm, shown)

        if not conversion and node.format_spec is None:
            return plain
        return lambda frame: text.format_value(frame.vm, value(frame), conversion, spec(frame))

    def _items(self, nodes: Sequence[ast.expr], ordered: bool = True) -> Expression:
        parts = [
            (isinstance(node, ast.Starred), self.expression(getattr(node, "value", None)))
            if isinstance(node, ast.Starred)
            else (False, self.expression(node))
            for node in nodes
        ]
        if not any(starred for starred, _ in parts):
            loads = [load for _, load in parts]
            return _list_of(loads)

        def evaluate(frame: Frame) -> list[Any]:
            items: list[Any] = []
            for starred, load in parts:
                value = load(frame)
                items += operators.iterate(frame.vm, value, ordered) if starred else [value]
            return items

        return evaluate

    def _List(self, node: ast.List) -> Expression:
        return self._items(node.elts)

    def _Tuple(self, node: ast.Tuple) -> Expression:
        if len(node.elts) == 2 and ast.Starred not in map(type, node.elts):  # A gate's verdict.
            first, second = map(self.expression, node.elts)
            return lambda frame: (first(frame), second(frame))
        items = self._items(node.elts)
        return lambda frame: tuple(items(frame))

    def _Set(self, node: ast.Set) -> Expression:
        items = self._items(node.elts, ordered=False)
        return lambda frame: frame.vm.host(set, frame.vm.weigh(items(frame)))

    def _Dict(self, node: ast.Dict) -> Expression:
        pairs = [
            (self.expression(key) if key else None, self.expression(value))
            for key, value in zip(node.keys, node.values, strict=True)
        ]

        def evaluate(frame: Frame) -> dict[Any, Any]:
            result: dict[Any, Any] = {}
            for key, value in pairs:
                if key is None:
                    result.update(_mapping(frame, value(frame)))
                else:
                    name = frame.vm.weigh(settle(key(frame)))
                    frame.vm.host(result.__setitem__, name, value(frame))
            return result

        return evaluate

    def _GeneratorExp(self, node: comprehensions.Comprehension) -> Expression:
        return comprehensions.compile_comprehension(self, node)

    _ListComp = _SetComp = _DictComp = _GeneratorExp

    def _Call(self, node: ast.Call) -> Expression:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name in self.unit.outline.groups or (self.code and name in self.code.locals):
            name = None  # Not the built-in.
        if name == "super" and not node.args:
            return _implicit_super
        if name == "globals":
            return _module_variables
        callee, kinds = self.expression(node.func), [type(arg) for arg in node.args]
        if not node.keywords and len(kinds) < 3 and _SPECIAL_ARGUMENTS.isdisjoint(kinds):
            return _short_call(callee, *map(self.expression, node.args))
        args = self._items(node.args)
        if name in _ORDER_FREE and kinds == [ast.GeneratorExp]:
            assert isinstance(node.args[0], ast.GeneratorExp)
            stream = comprehensions.compile_comprehension(self, node.args[0], ordered=False)

            def args(frame: Frame) -> Any:
                return [stream(frame)]

        if not node.keywords and node.args and isinstance(node.args[-1], ast.Starred):
            return _spreading(
                callee, self._items(node.args[:-1]), self.expression(node.args[-1].value)
            )
        if not node.keywords:
            return lambda frame: frame.vm.call(callee(frame), args(frame))
        keywords = [(keyword.arg, self.expression(keyword.value)) for keyword in node.keywords]

        def evaluate(frame: Frame) -> Any:
            function, positional = callee(frame), args(frame)
            named: dict[str, Any] = {}
            for key, load in keywords:
                if key and key not in named:
                    named[key] = load(frame)
                    continue
                more = {key: None} if key else _mapping(frame, load(frame))
                if not named.keys().isdisjoint(more) or any(type(k) is not str for k in more):
                    raise frame.vm.error("TypeError", "repeated or invalid keyword argument")
                named.update(more)
            return frame.vm.call(function, positional, named)

        return evaluate


def _none_test(operand: Expression, op: ast.cmpop) -> Expression:
    test, if_none = _comparison(op), isinstance(op, ast.Is)

    def evaluate(frame: Frame) -> Any:
        value = operand(frame)
        if isinstance(value, Open):
            return test(frame.vm, value, None)
        return (value is None) is if_none

    return evaluate


def _short_call(
    callee: Expression, first: Expression | None = None, second: Expression | None = None
) -> Expression:
    if first is None:
        return lambda frame: frame.vm.call(callee(frame), ())
    if second is None:
        return lambda frame: frame.vm.call(callee(frame), (first(frame),))
    return lambda frame: frame.vm.call(callee(frame), (first(frame), second(frame)))


def _spreading(callee: Expression, leading: Expression, last: Expression) -> Expression:
    """`f(*layer.shape)`: an open value has as many items as the function has parameters left."""

    def evaluate(frame: Frame) -> Any:
        vm, function, args, rest = frame.vm, callee(frame), leading(frame), last(frame)
        exact = type(function) is Function and not function.defaults and function.code.arity
        if type(rest) is Term and exact:
            rest = [operators.get_item(vm, rest, index) for index in range(exact - len(args))]
        return vm.call(function, [*args, *operators.iterate(vm, rest)])

    return evaluate


def _list_of(loads: list[Expression]) -> Expression:
    """Short argument lists and tuples are most of all, and a comprehension costs a call."""
    match loads:
        case []:
            return lambda frame: []
        case [first]:
            return lambda frame: [first(frame)]
        case [first, second]:
            return lambda frame: [first(frame), second(frame)]
        case [first, second, third]:
            return lambda frame: [first(frame), second(frame), third(frame)]

    steps = len(loads) >> 2

    def evaluate(frame: Frame) -> list[Any]:
        frame.vm.spend(steps)
        items = []
        for load in loads:
            items.append(load(frame))
        return items

    return evaluate


def _mapping(frame: Frame, value: Any) -> dict[Any, Any]:
    if type(value) is not dict:
        raise GiveUp(f"** on {text.describe(value)}")
    frame.vm.spend(len(value) >> 2)
    return value


def _implicit_super(frame: Frame) -> Super:
    function = frame.function
    if function is None or function.owner is None or not function.code.positional:
        raise GiveUp("super() outside a method")
    return Super(function.owner, frame.load(function.code.positional[0]))


def _module_variables(frame: Frame) -> Any:
    vm = frame.vm
    return vm.call(vm.attribute(vm.importer.module("builtins"), "_Globals"), (frame.module,))
