"""The words of a shell command, with what is known of its variables filled in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from kbtrack.code.shell.secrets import HIDDEN, is_secret

_OPEN, _CLOSE = "\ue000", "\ue001"
_GAP = re.compile(f"{_OPEN}(.*?){_CLOSE}")
_BREAK = "\ue002"
"""Where an expansion is split into words."""
_SYNTAX, _INERT = " $()", "\ue003\ue004\ue005\ue006"
"""A gap's name must stay one word when its text is parsed again, as by `bash -c`."""
_LONGEST_VALUE = 1 << 16
_OWN_FOLDER = re.compile(r"\$\(pwd\)|`pwd`|\$\((?!.*\.\.).*dirname .*(?:\$\{?0|BASH_SOURCE).*\)")
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*")


def gap(name: str) -> str:
    """Stands in a word for something that only running the script would tell."""
    return f"{_OPEN}{name.translate(str.maketrans(_SYNTAX, _INERT))}{_CLOSE}"


def gaps_in(text: str) -> list[str]:
    return [shown(match[0]) for match in _GAP.finditer(text)]


def without_gaps(text: str) -> str:
    return _GAP.sub("", text)


def shown(text: str) -> str:
    return _GAP.sub(lambda match: match[1].translate(str.maketrans(_INERT, _SYNTAX)), text)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@dataclass
class Variables:
    """A shell's variables. Each holds a list, which has one item unless it is an array."""

    values: dict[str, list[str]] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    defaulted: dict[str, None] = field(default_factory=dict)
    """Those that nothing sets, and whose default was taken."""

    def copy(self) -> Variables:
        return Variables(dict(self.values), set(self.exported), self.defaulted)

    def assign(self, name: str, items: list[str]) -> None:
        if sum(map(len, items)) > _LONGEST_VALUE:
            items = [gap(f"${name}")]
        self.values[name] = [HIDDEN] if is_secret(name, " ".join(items)) else items

    @property
    def environment(self) -> dict[str, str]:
        return {name: " ".join(v) for name, v in self.values.items() if name in self.exported}

    def words(self, node: Node) -> list[str]:
        """The words that one argument becomes."""
        pieces = list(self._pieces(node, quoted=False))
        words = "".join(pieces).split(_BREAK)
        quoted = node.type in ("string", "raw_string")
        keeps_empty = quoted and ("@" not in text_of(node) or len(words) > 1)
        return [word for word in words if word or keeps_empty]

    def value(self, node: Node | None) -> str:
        """As on the right of an assignment, where nothing is split."""
        return "".join(self._pieces(node, quoted=True)).replace(_BREAK, " ") if node else ""

    def _pieces(self, node: Node, quoted: bool) -> Iterator[str]:
        text = text_of(node)
        match node.type:
            case "raw_string" | "ansi_c_string":
                yield text.removeprefix("$")[1:-1]
            case "string":
                yield from self._string(node)
            case "concatenation" | "command_name":
                for child in node.children:
                    yield from self._pieces(child, quoted)
            case "simple_expansion" | "expansion":
                yield self._expansion(node, quoted)
            case "command_substitution" if _OWN_FOLDER.fullmatch(text):
                yield "."
            case "command_substitution" | "arithmetic_expansion" | "process_substitution":
                yield gap(f"$(…) of line {node.start_point.row + 1}")
            case _:
                yield re.sub(r"\\\n|\\(.)", lambda escape: escape[1] or "", text)

    def _string(self, node: Node) -> Iterator[str]:
        """By position, since the grammar leaves line ends and some spaces out of its nodes."""
        data, done = node.text or b"", 1
        for child in (*node.named_children, None):
            if child is None or child.type != "string_content":
                # An expansion's node can take in the spaces before it.
                spaces = len(text_of(child)) - len(text_of(child).lstrip())
                end = child.start_byte - node.start_byte + spaces if child else len(data) - 1
                literal = data[done:end].decode(errors="replace")
                yield re.sub(r'\\\n|\\([$`"\\])', lambda escape: escape[1] or "", literal)
                if child:
                    yield from self._pieces(child, quoted=True)
                    done = child.end_byte - node.start_byte

    def _expansion(self, node: Node, quoted: bool) -> str:
        subject, *rest = node.named_children or [node]
        name = text_of(subject.child_by_field_name("name") or subject).strip()
        index = text_of(subject.child_by_field_name("index"))
        operator = "".join(map(text_of, node.children_by_field_name("operator")))
        items = self.values.get(name)
        if items and index.isdecimal():
            items = items[int(index) :][:1]
        if operator.lstrip(":") in ("-", "=", "+"):
            is_set = items is not None and (any(items) or ":" not in operator)
            if items is None and "+" not in operator and _PLAIN_NAME.fullmatch(name):
                self.defaulted[name] = None
            if is_set == ("+" in operator):
                items = ["".join(self.value(part) for part in rest)]
                items = [HIDDEN] if is_secret(name, items[0]) and "+" not in operator else items
                if "=" in operator:
                    self.assign(name, items)
            elif "+" in operator:
                items = []
        elif operator.lstrip(":") not in ("", "?"):
            items = None
        if items is None:
            return HIDDEN if is_secret(name) else gap(f"${name}")
        text = (_BREAK if "@" in (name, index) else " ").join(items)
        return text if quoted else re.sub(r"[ \t\n]+", _BREAK, text)
