"""Clears the rewritten selectors whose two versions are the same code, written another way."""

from __future__ import annotations

import ast
import pickle
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from kbtrack.code.fingerprints import fingerprint
from kbtrack.code.index import CodeIndex
from kbtrack.code.modules import span_of
from kbtrack.drift.diff.branches import normalise_branches
from kbtrack.drift.diff.change import Excerpt
from kbtrack.drift.diff.definitions import Refactor
from kbtrack.drift.diff.inlining import Inliner
from kbtrack.drift.diff.model import Diff
from kbtrack.drift.diff.outside.slices import rename


class _Version(NamedTuple):
    """A definition's statements, and the functions of its module."""

    nodes: list[ast.AST]
    functions: dict[str, ast.FunctionDef]

    def helpers(self, other: _Version) -> dict[str, ast.FunctionDef]:
        """The functions that the other revision lacks."""
        return {name: node for name, node in self.functions.items() if name not in other.functions}


def _tree(code: CodeIndex, names: Mapping[str, str], path: str) -> ast.Module | None:
    file = code.file(path)
    if file and file.tree and any(name in file.text for name in names):
        tree = ast.parse(file.text)  # The index's tree is shared.
        rename(tree, names)
        return tree
    return file.tree if file else None


def _version(trees: Callable[[str], ast.Module | None], place: Excerpt | None) -> _Version | None:
    if not (place and (tree := trees(place.file))):
        return None
    members = (inner for node in tree.body for inner in (node, *getattr(node, "body", ())))
    nodes = [node for node in members if span_of([node]) == (place.line, place.end_line)][:1]
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    unique = Counter(function.name for function in functions)
    return _Version(nodes, {f.name: f for f in functions if unique[f.name] == 1})


def normal_form(function: ast.FunctionDef, helpers: Mapping[str, ast.FunctionDef]) -> str:
    @cache
    def digest(node: ast.FunctionDef) -> str:
        copy = pickle.loads(pickle.dumps(node))  # Several times faster than `deepcopy`.
        copy.name = ""
        Inliner(copy, helpers, digest).generic_visit(copy)
        normalise_branches(copy)
        return fingerprint([copy])

    return digest(function)


def _same_code(old: _Version, new: _Version) -> bool:
    match old.nodes, new.nodes:
        case [ast.FunctionDef() as was], [ast.FunctionDef() as now]:
            try:
                return normal_form(was, old.helpers(new)) == normal_form(now, new.helpers(old))
            except RecursionError:  # A recursive helper, or very deep code.
                return False
    return bool(old.nodes) and fingerprint(old.nodes) == fingerprint(new.nodes)


def clear_refactors(
    diff: Diff, before: CodeIndex, after: CodeIndex, names: Mapping[str, str]
) -> None:
    """`names` holds the new name of everything that was renamed."""
    then, now = cache(partial(_tree, before, names)), cache(partial(_tree, after, {}))
    for change in diff.doubtful_selectors:
        old, new = _version(then, change.old_place), _version(now, change.new_place)
        if old and new and _same_code(old, new):
            refactor = Refactor(
                subject=change.subject,
                behavioural=False,
                summary=f"{change.subject} was rewritten to the same effect",
                domain=change.domain,
                domains=change.domains,
                old_place=change.old_place,
                new_place=change.new_place,
            )
            diff.replace_change(change, refactor)
