"""Changes to how loaders and layers call the selectors."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import ClassVar, NamedTuple

from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.outside.files import ChangedFiles, Module, parse
from kbtrack.drift.diff.outside.slices import Slice, Slicer, first_difference
from kbtrack.selection.records import domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import Source
from kbtrack.support.words import listing


class CallChange(Change, frozen=True, kw_only=True, tag="call"):
    """Its subject is the class or function that calls a selector."""

    before: None = None
    after: None = None
    selectors: list[str] = []

    from_sources: ClassVar[bool] = True


class _Call(NamedTuple):
    selector: str
    code: Slice


def _selectors(snapshot: Snapshot) -> dict[str, str]:
    """The domain of each."""
    of_schemes = {info.selector: domain_of(name) for name, info in snapshot.schemes.items()}
    of_registries = {s: r.domain for r in snapshot.registries.values() for s in r.selectors}
    return {name.rpartition(".")[2]: d for name, d in {**of_schemes, **of_registries}.items()}


def _parameters(source: Source, snapshot: Snapshot, selector: str) -> list[str]:
    definition = next((d for d in snapshot.definitions.values() if d.short == selector), None)
    if definition is None or definition.kind != "function":
        return []
    lines = (source.read(definition.file) or b"").splitlines()
    match parse(b"\n".join(lines[definition.line - 1 : definition.end_line])):
        case ast.Module([ast.FunctionDef(args=arguments)]):
            return [argument.arg for argument in (*arguments.args, *arguments.kwonlyargs)]
    return []


def _calls(
    module: Module,
    snapshot: Snapshot,
    selectors: Mapping[str, str],
    names: Mapping[str, str],
    keywords: Callable[[str], Mapping[str, str]] = lambda selector: {},
) -> Iterator[tuple[str, _Call]]:
    """Each after the class or function that makes it. A selector's own are compared with it.

    `keywords` gives the new names of a selector's parameters.
    """
    analysed = {(d.file, d.short) for d in snapshot.definitions.values() if d.kind == "function"}
    slicer = Slicer(module, names)
    for statement in slicer.matching():
        if (module.path, statement.holder) in analysed:
            continue
        for node in statement.parts:
            match node:
                # A method of the same name, such as a layer's getter, takes no arguments.
                case (
                    ast.Call(ast.Name(name))
                    | ast.Call(ast.Attribute(_, name), [_, *_])
                    | ast.Call(ast.Attribute(_, name), _, [_, *_])
                ) if name in selectors:
                    for keyword in (keyword for keyword in node.keywords if keyword.arg):
                        keyword.arg = keywords(name).get(keyword.arg or "", keyword.arg)
                    call = _Call(name, slicer.slice(statement, node))
                    yield statement.holder or module.path, call


def call_changes(
    files: ChangedFiles, old: Snapshot, new: Snapshot, names: Mapping[str, str]
) -> Iterator[CallChange]:
    selectors = {**_selectors(old), **_selectors(new)}
    selectors |= {now: selectors[was] for was, now in names.items() if was in selectors}
    if not selectors:
        return
    pattern = rf"(?<!def )(?:{'|'.join(map(re.escape, selectors))})\("
    former = {now: was for was, now in names.items()}

    @cache
    def renamed_parameters(selector: str) -> dict[str, str]:
        was = _parameters(files.old, old, former.get(selector, selector))
        now = _parameters(files.new, new, selector)
        return {a: b for a, b in zip(was, now, strict=False) if a not in now and b not in was}

    were: dict[str, list[_Call]] = {}
    are: dict[str, list[_Call]] = {}
    # Many selectors end alike, so that few words are searched for.
    for is_new, module in files.modules({name[-12:] for name in selectors}, pattern):
        if is_new:
            calls = _calls(module, new, selectors, {})
        else:
            calls = _calls(module, old, selectors, names, renamed_parameters)
        for holder, call in calls:
            (are if is_new else were).setdefault(holder, []).append(call)
    for holder in {**are, **were}:
        was, now = were.get(holder, []), are.get(holder, [])
        if Counter(c.code.digest for c in was) == Counter(c.code.digest for c in now):
            continue
        path = (now or was)[0].code.path
        other = (files.new if was else files.old).read(path) or b""
        # A loader that is new, gone or renamed changes no call for the others.
        stays = bool(was and now) or bool(
            re.search(rf"(?m)^\w+ {re.escape(holder)}\b".encode(), other)
        )
        called_then, called_now = (
            [*dict.fromkeys(c.selector for c in side)] for side in (was, now)
        )
        called = list(dict.fromkeys([*called_now, *called_then]))
        yield CallChange(
            subject=holder,
            behavioural=None if stays else False,
            summary=f"{holder} {_verb(called_then, called_now)}",
            domains=[selectors[name] for name in called],
            selectors=called,
            old_place=first_difference([c.code for c in was], [c.code for c in now]),
            new_place=first_difference([c.code for c in now], [c.code for c in was]),
        )


def _verb(was: Sequence[str], now: Sequence[str]) -> str:
    gone, fresh = [s for s in was if s not in now], [s for s in now if s not in was]
    parts = [f"now calls {listing(fresh)}"] * bool(fresh)
    parts += [f"no longer calls {listing(gone)}"] * bool(gone)
    return ", and ".join(parts) or f"may pass other arguments to {listing(now)}"
