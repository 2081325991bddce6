"""Reads one function with libcst: its tests, and each way in which it says no.

A gate says no with `False`, with a pair `(False, reason)`, with a reason alone, or by adding a
reason to a list that it returns. Nothing is evaluated here, and calls are only named.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from kbtrack.workspace.gates import expressions as ex
from kbtrack.workspace.gates.local_names import Binding, Locals, Path, collectors, excludes, joined
from kbtrack.workspace.gates.records import GateRefusal, GateTest, Guard


@dataclass(frozen=True)
class Exit:
    """A refusal as it is written, before its calls are followed."""

    refusal: GateRefusal
    end_line: int
    literal: bool
    """Whether the reason is a string in the source, and no other expression."""
    delegate: str | None = None
    """The call whose verdict or reason it passes on."""
    relays: Path = ()
    """Those of its guards that only look at what that call gave."""
    asks: tuple[str, ...] = ()
    """The calls of other gates and of the kernel's methods whose no leads here."""
    needs: tuple[str, ...] = ()
    """The calls without whose no it can't happen."""


@dataclass
class Function:
    tests: list[GateTest] = field(default_factory=list)
    exits: list[Exit] = field(default_factory=list)
    always_true: bool = False


class _Reader:
    def __init__(self, wrapper: MetadataWrapper, file: str, lines_before: int) -> None:
        self._positions = wrapper.resolve(PositionProvider)
        self._file, self._lines_before = file, lines_before
        self._collectors: set[str] = set()
        self._locals = Locals()
        self._returned: list[Path] = []
        """The paths on which it may have said yes so far."""
        self._function = Function()

    def read(self, function: cst.FunctionDef) -> Function:
        self._collectors = collectors(function)
        self._function.always_true = ex.is_name(ex.only_result(function), "True")
        self._block(function.body, ())
        return self._function

    def _lines(self, node: cst.CSTNode) -> tuple[int, int]:
        span = self._positions[node]
        return span.start.line + self._lines_before, span.end.line + self._lines_before

    def _bind(
        self, target: cst.BaseExpression, value: cst.BaseExpression, path: Path, at: cst.CSTNode
    ) -> None:
        if isinstance(target, cst.Tuple) and isinstance(value, cst.Tuple):
            for part, part_value in zip(target.elements, value.elements, strict=False):
                self._bind(part.value, part_value.value, path, at)
        elif ex.is_name(target, *self._collectors):
            self._reasons(value, path, at)
        elif isinstance(target, cst.Name | cst.Tuple):
            self._locals.bind(target, value, path)

    def _add_test(self, node: cst.CSTNode, text: str, comment: str, path: Path) -> GateTest:
        given: list[Binding] = []
        if isinstance(node, cst.BaseExpression):
            given = [
                b for name in ex.variables(node) for b in self._locals.bound(cst.Name(name), path)
            ]
        parts = (node, *(binding.value for binding in given))
        calls = (call.func for part in parts for call in ex.descendants(part, cst.Call))
        line, end_line = self._lines(node)
        test = GateTest(
            text=text,
            file=self._file,
            line=line,
            end_line=end_line,
            column=self._positions[node].start.column,
            comment=comment,
            given=tuple(dict.fromkeys(binding.text for binding in given)),
            calls=tuple(dict.fromkeys(map(ex.spelling, calls))),
        )
        self._function.tests.append(test)
        return test

    def _test(self, node: cst.BaseExpression, path: Path, comment: str = "") -> Guard:
        text = ex.spelling(node)
        if isinstance(node, cst.NamedExpr):
            text = text[1:-1]
        test = self._add_test(node, text, comment, path)
        self._locals.tests[test] = node
        for walrus in ex.descendants(node, cst.NamedExpr):
            self._bind(walrus.target, walrus.value, path, node)
        return Guard(test, True)

    def _refuse(
        self,
        reason: cst.BaseExpression | None,
        path: Path,
        at: cst.CSTNode,
        call: cst.Call | None = None,
    ) -> None:
        if isinstance(reason, cst.IfExp):
            sides = [side for side in (reason.body, reason.orelse) if not ex.is_name(side, "None")]
            if len(sides) == 2:
                guard = self._test(reason.test, path)
                self._refuse(reason.body, (*path, guard), at)
                self._refuse(reason.orelse, (*path, guard.negated()), at)
                return
            reason = sides[0] if sides else None
        if not (call or (reason and self._locals.message(reason))):
            call = self._locals.call_behind(reason, path)
        if (bindings := self._locals.bound(reason, path)) and not bindings[-1].unpacked:
            reason = bindings[-1].value
        if reason and self._collectors.intersection(ex.variables(reason)):
            return  # Its reasons were noted where they were added.
        reason = None if ex.is_name(reason, "None") else reason
        written = self._locals.message(reason) if reason else ""
        ways = [
            tuple(guard for guard in way if guard not in path)
            for way in self._returned
            if not excludes(way, path)
        ]
        when = joined(tuple(way[0].negated() for way in ways if len(way) == 1), path)
        line, end_line = self._lines(at)
        refusal = GateRefusal(
            reason=f"{{{ex.spelling(reason)}}}" if reason and written is None else written or "",
            file=self._file,
            line=line,
            comment=ex.comment(at),
            when=when,
            unless=tuple(dict.fromkeys(way for way in ways if len(way) > 1)),
        )
        self._function.exits.append(
            Exit(
                refusal,
                end_line,
                literal=bool(written),
                delegate=ex.spelling(call.func) if call else None,
                relays=tuple(g for g in when if call and self._locals.relays(g, call, path)),
                asks=self._locals.asked(when[-1:], when),
                needs=self._locals.asked(when, when, necessarily=True),
            )
        )

    def _reasons(self, value: cst.BaseExpression, path: Path, at: cst.CSTNode) -> None:
        """A list of reasons, each of which is a refusal."""
        match value:
            case cst.List(elements=elements) | cst.Tuple(elements=elements):
                for element in elements:
                    starred = isinstance(element, cst.StarredElement)
                    (self._reasons if starred else self._refuse)(element.value, path, at)
            case cst.BinaryOperation(left=left, right=right):
                self._reasons(left, path, at)
                self._reasons(right, path, at)
            case cst.IfExp(test=test, body=body, orelse=orelse):
                guard = self._test(test, path)
                self._reasons(body, (*path, guard), at)
                self._reasons(orelse, (*path, guard.negated()), at)
            case cst.Call(func=cst.Name(value="list"), args=arguments):
                for argument in arguments:
                    self._reasons(argument.value, path, at)
            case _:
                self._refuse(value, path, at)

    def _verdict(
        self,
        value: cst.BaseExpression,
        reason: cst.BaseExpression | None,
        path: Path,
        at: cst.CSTNode,
    ) -> bool:
        """Notes how a returned value may refuse, and tells whether it always does."""
        bindings = self._locals.bound(value, path)
        if ex.is_name(value, "True", "None") or self._collectors & {*ex.variables(value)}:
            if isinstance(value, cst.BinaryOperation | cst.List):
                self._reasons(value, path, at)
            return False
        if ex.is_name(value, "False") or ex.message(value):
            self._refuse(value if ex.message(value) else reason, path, at)
            return True
        match value:
            case cst.Tuple(elements=[first, second]):
                return self._verdict(first.value, second.value, path, at)
            case cst.IfExp(test=test, body=body, orelse=orelse):
                guard = self._test(test, path)
                first_refuses = self._verdict(body, reason, (*path, guard), at)
                return self._verdict(orelse, reason, (*path, guard.negated()), at) and first_refuses
            case cst.List(elements=elements):
                self._reasons(value, path, at)
                return any(isinstance(element, cst.Element) for element in elements)
            case cst.Name() if bindings and bindings[-1].unpacked:
                self._refuse(reason, path, at, self._locals.call_behind(value, path))
                return bool(path) and path[-1].test.text == f"not {value.value}"
            case cst.Name() if bindings and value.value not in ex.variables(bindings[-1].value):
                for binding in bindings:
                    self._verdict(binding.value, reason, joined(path, binding.path), at)
                return False
            case cst.Integer():
                return False  # A floor: the selector does the test.
        guard = self._test(value, path, ex.comment(at)).negated()
        call = value if isinstance(value, cst.Call) and reason is None else None
        self._refuse(reason, (*path, guard), at, call)
        return False

    def _simple(self, node: cst.BaseSmallStatement, path: Path, at: cst.CSTNode) -> bool:
        match node:
            case cst.Return(value=value):
                refuses = bool(value and self._verdict(value, None, path, at))
                self._returned += [] if refuses else [path]
                return refuses
            case cst.Raise():
                return True
            case cst.Assign(targets=targets, value=value):
                for target in targets:
                    self._bind(target.target, value, path, at)
            case cst.AnnAssign(target=target, value=cst.BaseExpression() as value):
                self._bind(target, value, path, at)
            case cst.AugAssign(target=target) if ex.is_name(target, *self._collectors):
                self._reasons(node.value, path, at)
            case cst.Expr(value=cst.Call(func=cst.Attribute() as method, args=[argument])) if (
                ex.is_name(method.value, *self._collectors)
            ):
                add = self._refuse if method.attr.value == "append" else self._reasons
                add(argument.value, path, at)
        return False

    def _if(self, node: cst.If, path: Path) -> bool:
        header = getattr(node.body, "header", node.whitespace_after_test)
        guard = self._test(node.test, path, ex.comment(*node.leading_lines, node.test, header))
        refuses = self._block(node.body, (*path, guard))
        if isinstance(node.orelse, cst.If):
            return self._if(node.orelse, path if refuses else (*path, guard.negated())) and refuses
        otherwise = node.orelse and self._block(node.orelse.body, (*path, guard.negated()))
        return refuses and bool(otherwise)

    def _try(self, node: cst.Try, path: Path) -> None:
        self._block(node.body, path)
        statements = ex.descendants(node.body, cst.BaseSmallStatement)  # type: ignore[type-abstract]
        tried = "; ".join(map(ex.code, statements))
        for handler in node.handlers:
            caught = ex.spelling(handler.type) if handler.type else "anything"
            comment = ex.comment(*node.leading_lines, *handler.leading_lines)
            test = self._add_test(node.body, f"{tried} raises {caught}", comment, path)
            self._block(handler.body, (*path, Guard(test, True)))
        if node.orelse:
            self._block(node.orelse.body, path)

    def _match(self, node: cst.Match, path: Path) -> None:
        for case in node.cases:
            pattern = ex.code(case.pattern) + (
                f" if {ex.spelling(case.guard)}" if case.guard else ""
            )
            if pattern == "_":
                self._block(case.body, path)
                continue
            text = f"{ex.spelling(node.subject)} matches {pattern}"
            guard = Guard(
                self._add_test(case.pattern, text, ex.comment(*case.leading_lines), path), True
            )
            self._block(case.body, (*path, guard))
            path = (*path, guard.negated())

    def _block(self, block: cst.BaseSuite, path: Path) -> bool:
        """Whether it always ends the function with a refusal."""
        refuses = False
        statements: Sequence[cst.CSTNode] = (
            block.body if isinstance(block, cst.IndentedBlock) else [block]
        )
        for node in statements:
            match node:
                case cst.SimpleStatementLine(body=line) | cst.SimpleStatementSuite(body=line):
                    for small in line:
                        refuses = self._simple(small, path, node)
                case cst.FunctionDef(name=name):
                    self._locals.functions[name.value] = node
                case cst.If():
                    refuses = self._if(node, path)
                case cst.Try():
                    self._try(node, path)
                case cst.Match():
                    self._match(node, path)
                case cst.For(body=inner) | cst.While(body=inner) | cst.With(body=inner):
                    self._block(inner, path)
        return refuses and all(way[: len(path)] != path for way in self._returned)


def read_function(code: str, file: str, line: int) -> Function:
    """`code` is the lines of the definition, which starts at `line` of the file."""
    indented = code[:1].isspace()
    try:
        wrapper = MetadataWrapper(cst.parse_module("class _:\n" * indented + code), True)
        top = wrapper.module.body
        body = top[0].body.body if isinstance(top[0], cst.ClassDef) else top
        functions = [node for node in body if isinstance(node, cst.FunctionDef)]
        reader = _Reader(wrapper, file, line - 1 - indented)
        return reader.read(functions[-1]) if functions else Function()
    except (cst.ParserSyntaxError, SyntaxError, RecursionError):
        return Function()  # The snapshot's refusals still stand, without their tests.
