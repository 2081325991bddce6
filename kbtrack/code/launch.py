"""What a revision lets people start it with: flags, environment variables and methods."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from kbtrack.source.base import Source

Arity = Literal["none", "one", "optional", "many"]
Recall = Callable[[Sequence[object], Callable[[], Any], Any], Any]
"""Gives what some work gave before for the same source, or does it."""
_ENGINE_ARGUMENTS = "vllm/engine/arg_utils.py"
_SERVER_ARGUMENTS = "cli_args.py"
_COMMAND = "vllm/entrypoints/cli/serve.py"
_PARSER = "vllm/utils/argparse_utils.py"
_VARIABLES = "vllm/envs.py"
_METHODS = "vllm/model_executor/layers/quantization/__init__.py"
_WRAPPERS = ("Annotated", "SkipValidation", "InitVar", "Optional", "Union")
_ARITIES: dict[str, Arity] = {"?": "optional", "+": "many", "*": "many"}
_DEEPEST_ALIAS = 8


class Flag(msgspec.Struct, frozen=True):
    """One option of `vllm serve`."""

    name: str
    file: str
    line: int
    aliases: tuple[str, ...] = ()
    arity: Arity = "one"
    negations: tuple[str, ...] = ()
    """The spellings that turn a switch off."""
    default: str | None = None
    """As the source spells it."""
    choices: tuple[str, ...] | None = None
    """None if it takes other values too, or if the source doesn't list them."""
    types: tuple[str, ...] = ()
    owner: str | None = None
    field: str | None = None
    """The configuration class and its field, for a flag that is made from one."""

    @property
    def dest(self) -> str:
        return self.name.lstrip("-").replace("-", "_")


class Removal(msgspec.Struct, frozen=True):
    message: str
    """vLLM's hint."""
    file: str
    line: int


def normalised(spelling: str) -> str:
    """A flag as vLLM's parser reads it: with dashes, and without a value or a dotted key."""
    name = spelling.partition("=")[0].partition(".")[0]
    return name.replace("_", "-") if name.startswith("--") else name


def _strings(node: ast.AST | None) -> tuple[str, ...] | None:
    """The items of a literal collection."""
    items = getattr(node, "elts", None)
    if items is None or not all(isinstance(item, ast.Constant) for item in items):
        return None
    return tuple(str(item.value) for item in items)


def _assigned(body: list[ast.stmt], name: str) -> ast.expr | None:
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if getattr(target, "id", None) == name:
                return node.value
    return None


def _without_cache(question: Sequence[object], work: Callable[[], Any], kind: Any) -> Any:
    return work()


class Launch:
    """Read from the syntax alone. What can't be read is empty, which means "not known"."""

    def __init__(self, source: Source, recall: Recall = _without_cache) -> None:
        self._source, self._recall = source, recall
        self._tree = lru_cache(4)(self._parse)  # All of them would take 20 MB.
        self._named = cache(self._made)

    def _parse(self, path: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._source.read(path) or b"")
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module([], [])

    def _definition(self, path: str, name: str, depth: int = 0) -> tuple[str, ast.AST] | None:
        """A class or an alias, followed through imports."""
        body = self._tree(path).body
        body = [*body, *(inner for n in body if isinstance(n, ast.If) for inner in n.body)]
        classes = (n for n in body if isinstance(n, ast.ClassDef) and n.name == name)
        if written := next(classes, None) or _assigned(body, name):
            return path, written
        for node in body if depth < _DEEPEST_ALIAS else ():
            if isinstance(node, ast.ImportFrom) and any(a.name == name for a in node.names):
                folders = path.split("/")[: -node.level] if node.level else []
                stem = "/".join([*folders, *(node.module or "").split(".")])
                package = f"{stem}/__init__.py"
                inner = f"{stem}.py" if self._source.read(package) is None else package
                return self._definition(inner, name, depth + 1)
        return None

    def _options(self, path: str, hint: ast.AST, depth: int = 0) -> Iterator[str | tuple[str]]:
        """The names of an annotation's types, and each of its literal values in a tuple."""
        if isinstance(hint, ast.BinOp):
            yield from self._options(path, hint.left, depth)
            yield from self._options(path, hint.right, depth)
        elif isinstance(hint, ast.Subscript):
            outer = ast.unparse(hint.value).rpartition(".")[2]
            items = getattr(hint.slice, "elts", [hint.slice])
            if outer not in ("Literal", *_WRAPPERS):
                yield outer
                return
            for item in items[:1] if outer == "Annotated" else items:
                if outer == "Literal" and isinstance(item, ast.Constant):
                    yield (str(item.value),)
                else:
                    yield from self._options(path, item, depth)
        elif isinstance(hint, ast.Name) and depth < _DEEPEST_ALIAS:
            alias = self._definition(path, hint.id)
            if alias and isinstance(alias[1], ast.Subscript | ast.BinOp):
                yield from self._options(*alias, depth + 1)
            else:
                yield hint.id
        else:
            yield ast.unparse(hint)

    def _fields(self, path: str, owner: str) -> Iterator[tuple[str, str, ast.AnnAssign]]:
        """The fields of a configuration class, each with its file."""
        path, cls = self._definition(path, owner) or (path, None)
        if isinstance(cls, ast.ClassDef):
            for node in cls.body:
                if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                    yield node.target.id, path, node
            for base in cls.bases:
                if ast.unparse(base) != owner:
                    yield from self._fields(path, ast.unparse(base))

    @cached_property
    def _opposites(self) -> dict[str, str]:
        """Starts of a switch's name that vLLM's parser swaps, as `--enable-` for `--disable-`."""
        pairs: dict[str, str] = self._recall(("opposites",), self._read_opposites, dict[str, str])
        return pairs

    def _read_opposites(self) -> dict[str, str]:
        tables = (n for n in ast.walk(self._tree(_PARSER)) if isinstance(n, ast.Dict))
        pairs = (
            _strings(ast.Tuple([k, v]))
            for t in tables
            for k, v in zip(t.keys, t.values, strict=True)
            if k
        )
        return {p[0]: p[1] for p in pairs if p and all(s[:2] == "--" and s[-1] == "-" for s in p)}

    def _negations(self, flag: Flag) -> tuple[str, ...]:
        return tuple(
            opposite + name.removeprefix(start)
            for name in (flag.name, *flag.aliases)
            for start, opposite in ({"--": "--no-"} | self._opposites).items()
            if name.startswith(start)
        )

    def _typed(self, flag: Flag, owner: str, field: str) -> Flag:
        """The flag with what vLLM derives from its field's annotation."""
        place = next((p for p in self._fields(flag.file, owner) if p[0] == field), None)
        if place is None:
            return replace(
                flag, arity="optional", negations=self._negations(flag), owner=owner, field=field
            )
        options = list(self._options(place[1], place[2].annotation))
        types = tuple(option for option in options if isinstance(option, str))
        values = tuple(option[0] for option in options if isinstance(option, tuple))
        arity: Arity = "many" if {"list", "tuple", "set"} & {*types} and not values else "one"
        if "bool" in types:
            arity = "optional" if "str" in types else "none"
        closed = values and {*types} <= {"None", "torch.dtype"}
        return replace(
            flag,
            arity=arity,
            negations=self._negations(flag) if arity == "none" else (),
            default=ast.unparse(place[2].value) if place[2].value else None,
            choices=(*values, *{"None"} & {*types}) if closed else None,
            types=types,
            owner=owner,
            field=field,
        )

    def _completed(self, flag: Flag, call: ast.Call, variables: dict[str, ast.expr]) -> Flag:
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        if spread := keywords.get(None):
            spread = variables.get(ast.unparse(spread), spread)
            taken = next((n for n in ast.walk(spread) if isinstance(n, ast.Subscript)), None)
            maker = variables.get(ast.unparse(taken.value)) if taken else None
            owner = ast.unparse(maker.args[0]) if isinstance(maker, ast.Call) and maker.args else ""
            flag = self._typed(flag, owner, str(getattr(taken and taken.slice, "value", "")))
        action = ast.unparse(keywords["action"]) if "action" in keywords else ""
        if "store_" in action or "BooleanOptional" in action:
            negations = () if "store_" in action else self._negations(flag)
            flag = replace(flag, arity="none", negations=negations)
        if "nargs" in keywords:
            flag = replace(flag, arity=_ARITIES.get(ast.unparse(keywords["nargs"])[1:2], "many"))
        if "type" in keywords:
            flag = replace(flag, types=(ast.unparse(keywords["type"]),))
        if "default" in keywords:
            flag = replace(flag, default=ast.unparse(keywords["default"]))
        if "choices" in keywords:
            flag = replace(flag, choices=_strings(keywords["choices"]))
        return flag

    def _flags_in(self, path: str) -> Iterator[tuple[Flag, Callable[[], Flag]]]:
        """Each with only its names, and with a way to the rest, which lies in other files."""
        nodes = list(ast.walk(self._tree(path)))
        variables = {
            node.targets[0].id: node.value
            for node in nodes
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        }
        for node in nodes:
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
                names = [str(a.value) for a in node.args if isinstance(a, ast.Constant)]
                if name := next((name for name in names if name.startswith("--")), None):
                    flag = Flag(name, path, node.lineno, tuple(n for n in names if n != name))
                    yield flag, partial(self._completed, flag, node, variables)
            elif isinstance(node, ast.ClassDef) and node.name.endswith("FrontendArgs"):
                # The server makes a flag of each field, in a loop.
                for field, _, written in self._fields(path, node.name):
                    flag = Flag(f"--{field.replace('_', '-')}", path, written.lineno)
                    yield flag, partial(self._typed, flag, node.name, field)

    @cached_property
    def _written(self) -> dict[str, tuple[Flag, Callable[[], Flag]]]:
        entrypoints = self._source.search("vllm/entrypoints/", ())
        paths = [path for path in entrypoints if path.endswith(f"/{_SERVER_ARGUMENTS}")]
        written = (w for p in (*paths, _COMMAND, _ENGINE_ARGUMENTS) for w in self._flags_in(p))
        return {flag.name: (flag, complete) for flag, complete in written}

    @cached_property
    def flags(self) -> dict[str, tuple[str, ...]]:
        """The aliases of each. Empty unless both the engine's and the server's were found."""

        def work() -> dict[str, tuple[str, ...]]:
            return {name: flag.aliases for name, (flag, _) in self._written.items()}

        flags = self._recall(("flags",), work, dict[str, tuple[str, ...]])
        return flags if {"--port", "--model"} <= flags.keys() else {}

    def _made(self, name: str) -> Flag:
        flag: Flag = self._recall(("flag", name), lambda: self._written[name][1](), Flag)
        return flag

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """The flags that each may mean. Only a switch has its negations."""
        spellings: dict[str, list[str]] = {}
        for name, aliases in self.flags.items():
            for spelling in self._negations(Flag(name, "", 0, aliases)):
                spellings.setdefault(spelling, []).append(name)
        return spellings | {s: [name] for name, more in self.flags.items() for s in (name, *more)}

    def _spelt(self, spelling: str) -> Flag | None:
        flags = map(self._named, reversed(self._spellings.get(spelling, ())))
        return next((f for f in flags if spelling in (f.name, *f.aliases, *f.negations)), None)

    def completions(self, spelling: str) -> list[str]:
        """The flags that a spelling can mean: argparse takes any unique start of a long one."""
        name = normalised(spelling)
        if self._spelt(name):
            return [name]
        longer = (full for full in self._spellings if name[:2] == "--" and full.startswith(name))
        return list(filter(self._spelt, longer))

    def flag(self, spelling: str) -> Flag | None:
        meant = self.completions(spelling)
        return self._spelt(meant[0]) if len(meant) == 1 else None

    def _table(self, name: str) -> Iterator[tuple[str, ast.expr]]:
        table = _assigned(self._parse(_VARIABLES).body, name)
        if isinstance(table, ast.Dict):
            for key, value in zip(table.keys, table.values, strict=True):
                if isinstance(key, ast.Constant):
                    yield str(key.value), value

    @cached_property
    def variables(self) -> dict[str, int]:
        """The line of each in `vllm/envs.py`."""

        def work() -> dict[str, int]:
            return {name: value.lineno for name, value in self._table("environment_variables")}

        lines: dict[str, int] = self._recall(("variables",), work, dict[str, int])
        return lines

    @cached_property
    def removed_variables(self) -> dict[str, Removal]:
        """Those with which vLLM refuses to start."""
        return {
            name: Removal(str(getattr(hint, "value", "")), _VARIABLES, hint.lineno)
            for name, hint in self._table("removed_environment_variables")
        }

    @cached_property
    def methods(self) -> tuple[str, ...]:
        """The values of `--quantization`."""
        options = self._options(_METHODS, ast.Name("QuantizationMethods"))
        return tuple(option[0] for option in options if isinstance(option, tuple))

    @cached_property
    def deprecated_methods(self) -> tuple[str, ...]:
        """Those that need `--allow-deprecated-quantization`."""
        listed = _assigned(self._tree(_METHODS).body, "DEPRECATED_QUANTIZATION_METHODS")
        return _strings(listed) or ()
