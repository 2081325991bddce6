"""Follows a script's assignments, branches and functions to the commands that it may run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from operator import eq, ge, gt, le, lt, ne

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from kbtrack.code.shell.words import Variables, gap, gaps_in, text_of

_MOST_STEPS = 200_000
_DEEPEST = 60
_EQUALITIES = {"=": True, "==": True, "!=": False}
_COMPARISONS = {"-eq": eq, "-ne": ne, "-gt": gt, "-ge": ge, "-lt": lt, "-le": le}
_NUMBER = re.compile(r"-?[0-9]{1,18}")
_BRACE_IN_DEFAULT = re.compile(r"(\$\{\w+:?[-=])\{")
"""As in `${X:-{"a":1}}`. The shell takes that brace as text, and the grammar only if escaped."""
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")


@dataclass(frozen=True)
class ShellCommand:
    words: tuple[str, ...]
    """With a gap for each part that can't be resolved: see `words.gaps_in`."""
    env: dict[str, str]
    line: int


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


class Script:
    """`environment` is what the script inherits. `sourced` gives the text of a file, or None."""

    def __init__(
        self,
        text: str,
        environment: Mapping[str, str] | None = None,
        arguments: Sequence[str] | None = None,
        sourced: Callable[[str], str | None] = lambda path: None,
    ) -> None:
        self.commands: list[ShellCommand] = []
        self.unread: list[str] = []
        """Files that it sources, and that are not at hand."""
        self.error_lines: list[int] = []
        self._variables = Variables({"HOME": ["~"], "PWD": ["."]})
        self.defaulted = self._variables.defaulted
        self._sourced = sourced
        self._functions: dict[str, Node] = {}
        self._called: set[str] = set()
        self._exports_all = False
        self._steps = self._depth = 0
        for name, value in (environment or {}).items():
            self._variables.assign(name, [value])
            self._variables.exported.add(name)
        if arguments is not None:
            self._take_arguments(arguments)
        self._run(text)
        for name, body in list(self._functions.items()):
            if name not in self._called:
                self._visit(body)

    @property
    def environment(self) -> dict[str, str]:
        """What it has exported at its end."""
        return self._variables.environment

    def _take_arguments(self, arguments: Sequence[str]) -> None:
        values = self._variables.values
        values.update({str(n): list(arguments[n - 1 : n]) for n in range(1, 10)})
        values["@"] = values["*"] = list(arguments)

    def _run(self, text: str) -> None:
        text = _BRACE_IN_DEFAULT.sub(r"\1\\{", text.replace("\r\n", "\n"))
        self._visit(_parser().parse(text.encode(errors="replace")).root_node)

    def _visit_all(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._visit(node)

    def _visit(self, node: Node) -> None:
        self._steps += 1
        exhausted = self._steps > _MOST_STEPS or self._depth > _DEEPEST
        if exhausted or node.is_error or (node.type == "command" and node.has_error):
            self.error_lines.append(node.start_point.row + 1)
        if not exhausted:
            self._depth += 1
            self._statement(node)
            self._depth -= 1

    def _statement(self, node: Node) -> None:
        parts = node.named_children
        if node.type == "variable_assignment":
            self._assign(node, self._variables)
        elif node.type in ("declaration_command", "unset_command"):
            self._declare(node)
        elif node.type == "command":
            self._command(node)
        elif node.type == "function_definition":
            self._functions[text_of(parts[0])] = parts[-1]
        elif node.type == "if_statement":
            self._if([node, *(part for part in parts if part.type.endswith("_clause"))])
        elif node.type == "list":
            self._list(node)
        elif node.type == "case_statement":
            self._case(node)
        elif node.type in _LOOPS:
            if name := text_of(node.child_by_field_name("variable")):
                self._variables.assign(name, [gap(f"${name}")])
            self._either(node, [lambda: self._visit_all(parts), lambda: None])
        elif node.type in ("subshell", "command_substitution"):
            outer, self._variables = self._variables, self._variables.copy()
            self._visit_all(parts)
            self._variables = outer
        else:
            self._visit_all(parts)

    def _assign(self, node: Node, variables: Variables) -> str:
        name = text_of(node.child_by_field_name("name"))
        value = node.child_by_field_name("value")
        before = variables.values.get(name, []) if "+=" in map(text_of, node.children) else []
        if value and value.type == "array":
            items = (item for item in value.named_children if item.type != "comment")
            variables.assign(name, [*before, *(w for i in items for w in variables.words(i))])
        else:
            if value and value.type == "command_substitution":
                self._visit(value)  # ID=$(docker run -d ...)
            variables.assign(name, ["".join(before) + variables.value(value)])
        if self._exports_all:
            variables.exported.add(name)
        return name

    def _declare(self, node: Node) -> None:
        keyword, variables = text_of(node.child(0)), self._variables
        exports = keyword == "export" or "-x" in map(text_of, node.children)
        for part in node.named_children:
            assigns = part.type == "variable_assignment"
            name = self._assign(part, variables) if assigns else variables.value(part)
            if not assigns and "=" in name:  # export "A=1"
                name, _, value = name.partition("=")
                variables.assign(name, [value])
            if keyword == "unset":
                variables.values.pop(name, None)
            elif exports:
                variables.exported.add(name)

    def _command(self, node: Node) -> None:
        inner, words = self._variables.copy(), list[str]()
        for part in (*node.named_children, *_after_redirections(node)):
            if part.type == "variable_assignment":
                inner.exported.add(self._assign(part, inner))
            elif not part.type.endswith(("_redirect", "comment")):
                words += self._variables.words(part)
        name, *arguments = words or [""]
        if name in self._functions:
            self._called.add(name)
            values = self._variables.values
            outer = {key: values[key] for key in values if key.isdecimal() or key in ("@", "*")}
            self._take_arguments(arguments)
            self._visit(self._functions[name])
            kept = self._variables.values.items()
            self._variables.values = {k: v for k, v in kept if k[:1] not in "123456789@*"} | outer
        elif name in ("source", ".") and arguments:
            if (text := self._sourced(arguments[0])) is None:
                self.unread.append(arguments[0])
            self._run(text or "")
        elif name == "eval":
            self._run(" ".join(arguments))
        elif name == "set" and arguments[:1] == ["--"]:
            self._take_arguments(arguments[1:])
        elif name == "set":
            for option in filter(re.compile(r"[-+]\w*a\w*").fullmatch, arguments):
                self._exports_all = option[0] == "-"
        elif name:
            line = node.start_point.row + 1
            self.commands.append(ShellCommand(tuple(words), inner.environment, line))

    def _truth(self, node: Node) -> bool | None:
        """The result of a test of known texts, or None."""
        parts = node.named_children
        signs = (text_of(part) for part in node.children if part.type in ("&&", "||"))
        operator = text_of(node.child_by_field_name("operator")) or next(signs, "")
        if node.type == "test_command" and len(parts) == 1:
            return self._truth(parts[0])
        if (node.type == "negated_command" or operator == "!") and len(parts) == 1:
            truth = self._truth(parts[0])
            return None if truth is None else not truth
        if node.type == "command" and len(parts) == 1:  # if $ENABLED; then
            return {"true": True, "false": False}.get(self._variables.value(parts[0]))
        if operator in ("&&", "||") and len(parts) == 2:
            sides, decisive = [self._truth(part) for part in parts], operator == "||"
            return decisive if decisive in sides else None if None in sides else not decisive
        if node.type not in ("unary_expression", "binary_expression"):
            return None
        if any(part.type.endswith("_expression") for part in parts):
            return None
        texts = [self._variables.value(part) for part in parts if part.type != "test_operator"]
        if any(gaps_in(text) or "*" in text for text in texts):
            return None
        if operator in ("-n", "-z") and len(texts) == 1:
            return bool(texts[0]) == (operator == "-n")
        if operator in _EQUALITIES and len(texts) == 2:
            return (texts[0] == texts[1]) == _EQUALITIES[operator]
        if operator in _COMPARISONS and len(texts) == 2 and all(map(_NUMBER.fullmatch, texts)):
            return bool(_COMPARISONS[operator](*map(int, texts)))
        return None

    def _if(self, clauses: Sequence[Node]) -> None:
        if not clauses:
            return
        parts = [part for part in clauses[0].named_children if not part.type.endswith("_clause")]
        truth = (
            True if clauses[0].type == "else_clause" else self._truth(parts[0]) if parts else None
        )
        taken, passed = lambda: self._visit_all(parts), lambda: self._if(clauses[1:])
        self._either(clauses[0], {True: [taken], False: [passed], None: [taken, passed]}[truth])

    def _list(self, node: Node) -> None:
        first, *rest = node.named_children
        self._visit(first)
        needed, truth = "&&" in map(text_of, node.children), self._truth(first)
        if truth is None and "test_command" in (first.type, *(p.type for p in first.children)):
            self._either(node, [lambda: self._visit_all(rest), lambda: None])
        elif truth in (None, needed):
            self._visit_all(rest)

    def _case(self, node: Node) -> None:
        subject = self._variables.value(node.child_by_field_name("value"))
        items = [item for item in node.named_children if item.type == "case_item"]
        while items and not gaps_in(subject):
            patterns = [*map(self._variables.value, items[0].children_by_field_name("value"))]
            if any(fnmatchcase(subject, pattern) for pattern in patterns):
                return self._visit(items[0])
            if any(map(gaps_in, patterns)):
                break
            del items[0]
        return self._either(node, [*(partial(self._visit, item) for item in items), lambda: None])

    def _either(self, node: Node, branches: Sequence[Callable[[], None]]) -> None:
        """Follow each branch. Afterwards a variable keeps only the start that all agree on."""
        start, ends = self._variables, []
        for branch in branches:
            self._variables = start.copy()
            branch()
            ends.append(self._variables)
        self._variables = merged = ends[0]
        for name in {name for end in ends for name in end.values}:
            options = [end.values.get(name) for end in ends]
            if any(option != options[0] for option in options):
                doubt = gap(f"${name} after line {node.start_point.row + 1}")
                merged.values[name] = _agreed(start.values.get(name), options, doubt)
        merged.exported.update(*(end.exported for end in ends))


def _agreed(before: list[str] | None, options: Sequence[list[str] | None], doubt: str) -> list[str]:
    """Branches that only add words leave the earlier ones known."""
    if before and all(option and option[: len(before)] == before for option in options):
        return [*before, doubt]
    if before and all(f"{''.join(o or ())} ".startswith(f"{before[0]} ") for o in options):
        return [f"{before[0]} {doubt}"]
    return [doubt]


def _after_redirections(command: Node) -> list[Node]:
    """The grammar files the arguments that follow `> log` under that redirection."""
    if command.parent is None or command.parent.type != "redirected_statement":
        return []
    redirections = command.parent.children_by_field_name("redirect")
    return [word for one in redirections for word in one.children_by_field_name("destination")[1:]]


def commands_in(text: str) -> list[ShellCommand]:
    return Script(text).commands
