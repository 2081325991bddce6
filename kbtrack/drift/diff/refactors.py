"""Clears the rewritten selectors whose two versions are the same code, written another way."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from copy import deepcopy
from functools import cache

from kbtrack.code.fingerprints import fingerprint
from kbtrack.drift.diff.branches import normalise_branches
from kbtrack.drift.diff.inlining import Inliner
from kbtrack.drift.diff.model import Change, Diff, Excerpt
from kbtrack.selection import layout
from kbtrack.selection.program import Program
from kbtrack.selection.syntax import Located, locate


def _locate(program: Program, place: Excerpt | None, name: str) -> Located | None:
    return locate(program, f"{layout.module_name(place.file)}.{name}") if place else None


def _own_helpers(here: Located, there: Located) -> dict[str, ast.FunctionDef]:
    """The functions of its module that the other revision lacks."""
    return {
        name: node
        for name, group in here.unit.outline.groups.items()
        if name not in there.unit.outline.groups and len(group.statements) == 1
        if isinstance(node := group.statements[0], ast.FunctionDef)
    }


def normal_form(function: ast.FunctionDef, helpers: Mapping[str, ast.FunctionDef]) -> str:
    @cache
    def digest(node: ast.FunctionDef) -> str:
        copy = deepcopy(node)
        copy.name = ""
        Inliner(copy, helpers, digest).generic_visit(copy)
        normalise_branches(copy)
        return fingerprint([copy])

    return digest(function)


def _is_refactor(change: Change, before: Program, after: Program) -> bool:
    old = _locate(before, change.old_place, change.subject)
    new = _locate(after, change.new_place, change.subject)
    if old is None or new is None:
        return False
    match old.nodes, new.nodes:
        case [ast.FunctionDef() as was], [ast.FunctionDef() as now]:
            try:
                forms = (
                    normal_form(was, _own_helpers(old, new)),
                    normal_form(now, _own_helpers(new, old)),
                )
            except RecursionError:  # A recursive helper, or very deep code.
                return False
            return forms[0] == forms[1]
    return False


def clear_refactors(diff: Diff, before: Program, after: Program) -> None:
    for change in diff.doubtful_selectors:
        if _is_refactor(change, before, after):
            change.kind, change.behavioural = "refactor", False
            change.summary = f"{change.subject} was rewritten to the same effect"
            change.source_before = change.source_after = None
    diff.sort()
