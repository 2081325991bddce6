"""What a revision lets people start it with: flags, environment variables and methods."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Literal

import msgspec
from msgspec.structs import replace

from kbtrack.source.base import Source

Arity = Literal["none", "one", "optional", "many"]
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


class Launch:
    """Read from the syntax alone. What can't be read is empty, which means "not known"."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._tree = cache(self._parse)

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

    def _flag(self, path: str, call: ast.Call, variables: dict[str, ast.expr]) -> Flag | None:
        names = [str(a.value) for a in call.args if isinstance(a, ast.Constant)]
        name = next((name for name in names if name.startswith("--")), None)
        if name is None:
            return None
        flag = Flag(name, path, call.lineno, tuple(other for other in names if other != name))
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

    def _flags_in(self, path: str) -> Iterator[Flag]:
        nodes = list(ast.walk(self._tree(path)))
        variables = {
            node.targets[0].id: node.value
            for node in nodes
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        }
        for node in nodes:
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
                yield from filter(None, [self._flag(path, node, variables)])
            elif isinstance(node, ast.ClassDef) and node.name.endswith("FrontendArgs"):
                # The server makes a flag of each field, in a loop.
                for field, _, written in self._fields(path, node.name):
                    flag = Flag(f"--{field.replace('_', '-')}", path, written.lineno)
                    yield self._typed(flag, node.name, field)

    @cached_property
    def flags(self) -> dict[str, Flag]:
        """Empty unless both the engine's and the server's flags were found."""
        server = [
            flag
            for path in sorted(self._source.paths())
            if path.startswith("vllm/entrypoints/") and path.endswith(f"/{_SERVER_ARGUMENTS}")
            for flag in self._flags_in(path)
        ]
        others = (flag for path in (_COMMAND, _ENGINE_ARGUMENTS) for flag in self._flags_in(path))
        flags = {flag.name: flag for flag in (*server, *others)}
        self._tree.cache_clear()  # They take 20 MB.
        return flags if {"--port", "--model"} <= flags.keys() else {}

    @cached_property
    def _spellings(self) -> dict[str, Flag]:
        flags = self.flags.values()
        negated = {spelling: flag for flag in flags for spelling in flag.negations}
        return negated | {name: flag for flag in flags for name in (flag.name, *flag.aliases)}

    def completions(self, spelling: str) -> list[str]:
        """The flags that a spelling can mean: argparse takes any unique start of a long one."""
        name = normalised(spelling)
        if name in self._spellings:
            return [name]
        return [full for full in self._spellings if name[:2] == "--" and full.startswith(name)]

    def flag(self, spelling: str) -> Flag | None:
        meant = self.completions(spelling)
        return self._spellings[meant[0]] if len(meant) == 1 else None

    def _table(self, name: str) -> Iterator[tuple[str, ast.expr]]:
        table = _assigned(self._parse(_VARIABLES).body, name)
        if isinstance(table, ast.Dict):
            for key, value in zip(table.keys, table.values, strict=True):
                if isinstance(key, ast.Constant):
                    yield str(key.value), value

    @cached_property
    def variables(self) -> dict[str, int]:
        """The line of each in `vllm/envs.py`."""
        return {name: value.lineno for name, value in self._table("environment_variables")}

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
