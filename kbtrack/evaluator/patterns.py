"""Compiles the patterns of `match`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from kbtrack.evaluator import classes, operators
from kbtrack.evaluator.compiling import Compiles, unsupported
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.open_values import Term, settle
from kbtrack.evaluator.signals import MISSING, GiveUp
from kbtrack.evaluator.values import Class, Instance, Native

Pattern = Callable[[Frame, Any], Any]
_ABSENT = object()


def compile_pattern(compiler: Compiles, node: ast.pattern) -> Pattern:
    match node:
        case ast.MatchValue(expected):
            load = compiler.expression(expected)
            return lambda frame, value: operators.compare(frame.vm, "==", value, load(frame))
        case ast.MatchSingleton(constant):
            return lambda frame, value: operators.identical(frame.vm, value, constant)
        case ast.MatchOr(alternatives):
            options = [compile_pattern(compiler, option) for option in alternatives]
            return lambda frame, value: any(option(frame, value) for option in options)
        case ast.MatchAs(inner, name):
            return _capture(compiler, inner, name)
        case ast.MatchStar(name):
            return _capture(compiler, None, name)
        case ast.MatchSequence(parts):
            star = next((i for i, p in enumerate(parts) if isinstance(p, ast.MatchStar)), None)
            return _sequence([compile_pattern(compiler, part) for part in parts], star)
        case ast.MatchClass():
            return _instance(compiler, node)
        case ast.MatchMapping(rest=None):
            return _mapping(compiler, node)
    return unsupported(node)


def _capture(compiler: Compiles, inner: ast.pattern | None, name: str | None) -> Pattern:
    pattern = compile_pattern(compiler, inner) if inner else None
    store = compiler.store_name(name) if name else None

    def matches(frame: Frame, value: Any) -> bool:
        if pattern is not None and not pattern(frame, value):
            return False
        if store is not None:
            store(frame, value)
        return True

    return matches


def _known(value: Any) -> Any:
    if type(value) is Term:
        value.refuse()
    if type(value) is Instance and value.cls.has_opaque_base:
        raise GiveUp(f"a pattern on a {value.cls.name}")
    return operators.plain_base(settle(value))


def _sequence(parts: list[Pattern], star: int | None) -> Pattern:
    def matches(frame: Frame, value: Any) -> bool:
        value = _known(value)
        if type(value) not in (tuple, list, range):
            return False
        items = list(operators.iterate(frame.vm, value))
        if star is not None and len(items) >= len(parts) - 1:
            end = len(items) - (len(parts) - star - 1)
            items[star:end] = [items[star:end]]
        pairs = zip(parts, items, strict=False)
        return len(items) == len(parts) and all(part(frame, item) for part, item in pairs)

    return matches


def _mapping(compiler: Compiles, node: ast.MatchMapping) -> Pattern:
    keys = list(map(compiler.expression, node.keys))
    parts = [compile_pattern(compiler, part) for part in node.patterns]

    def matches(frame: Frame, value: Any) -> bool:
        if type(_known(value)) is not dict:
            return False
        items = [frame.vm.host(value.get, frame.vm.weigh(key(frame)), MISSING) for key in keys]
        present = all(item is not MISSING for item in items)
        return present and all(part(frame, item) for part, item in zip(parts, items, strict=True))

    return matches


def _instance(compiler: Compiles, node: ast.MatchClass) -> Pattern:
    load = compiler.expression(node.cls)
    parts = [compile_pattern(compiler, part) for part in (*node.patterns, *node.kwd_patterns)]

    def matches(frame: Frame, value: Any) -> bool:
        vm, cls, count = frame.vm, load(frame), len(node.patterns)
        if not vm.call(vm.builtin("isinstance"), (value, cls)):
            return False
        if type(cls) is Native and count == len(parts) == 1:
            return bool(parts[0](frame, value))
        names = [*(_positional(cls, count) if count else ()), *node.kwd_attrs]
        items = [vm.call(vm.builtin("getattr"), (value, name, _ABSENT)) for name in names]
        present = all(item is not _ABSENT for item in items)
        return present and all(part(frame, item) for part, item in zip(parts, items, strict=True))

    return matches


def _positional(cls: Any, count: int) -> list[str]:
    by_fields = type(cls) is Class and cls.lookup("__match_args__") is MISSING
    specs = classes.fields(cls) if by_fields else {}
    names = [name for name, spec in specs.items() if spec.init and not spec.keyword_only]
    if len(names) < count:
        raise GiveUp("a positional pattern for a class that is not a record")
    return names[:count]
