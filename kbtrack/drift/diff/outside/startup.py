"""Changes to the code that sets a backend flag or a variable before the selectors read it."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import ClassVar

from kbtrack.conditions.condition import Condition
from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.outside.files import ChangedFiles, Module
from kbtrack.drift.diff.outside.slices import Slice, Slicer, Statement, first_difference
from kbtrack.drift.diff.pairs import used_in_domains
from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot.model import Snapshot

_ENVIRONMENT = ("os.environ", "environ", "envs")
_WRITERS = ("setdefault", "update", "pop", "putenv", "unsetenv", "setattr", "replace")
_SETTINGS = re.compile(r"(?i)config|args")
"""What an object that holds the engine's settings has in its name."""
_COMPUTED = "?"
"""Stands for a key that is no literal."""
_NOT_SERVING = ("vllm/benchmarks/",)


class StartupChange(Change, frozen=True, kw_only=True, tag="startup"):
    """Its subject is the flag's field or the variable."""

    before: None = None
    after: None = None
    holder: str
    """The class, function or file that sets it."""

    from_sources: ClassVar[bool] = True

    @property
    def identity(self) -> tuple[str, ...]:
        return self.kind, self.subject, self.holder


def _variables(snapshot: Snapshot) -> dict[str, list[str]]:
    """The domains that read each variable."""
    variables: dict[str, list[str]] = {}
    for domain, names in used_in_domains(snapshot).items():
        definitions = filter(None, map(snapshot.definitions.get, names))
        kernels = (kernel for kernel in snapshot.kernels.values() if kernel.domain == domain)
        read = {d.short for d in definitions if d.kind == "variable"}
        read.update(*(Condition(kernel.machine_condition).names("variable") for kernel in kernels))
        for name in read:
            variables.setdefault(name, []).append(domain)
    return variables


def _written(statement: Statement) -> Iterator[str]:
    """What a statement writes to, as dotted paths. A key or a keyword counts as a last part."""
    owner = next((s.name for s in statement.scopes if isinstance(s, ast.ClassDef)), "")

    def path(node: ast.expr) -> str:
        match node:
            case ast.Name("self" | "cls"):
                return owner
            case ast.Name(name):
                return name
            case ast.Attribute(base, name) | ast.Subscript(base, ast.Constant(str(name))):
                return f"{path(base)}.{name}"
            case ast.Subscript(base):
                return f"{path(base)}.{_COMPUTED}"
            case ast.Call(base):
                return path(base)
        return ""

    for node in statement.parts:
        match node:
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                yield path(node)
            case ast.Name(name, ast.Store()) if (
                owner and not statement.function and statement.binds
            ):
                yield f"{owner}.{name}"
            case ast.Call(function, arguments, keywords):
                base, _, method = path(function).rpartition(".")
                if method.strip("_") in _WRITERS:
                    takes_object = method.strip("_") in ("setattr", "replace")
                    target = "".join(map(path, arguments[:1])) if takes_object else base
                    target = "environ" if method.endswith("env") else target
                    keys = [
                        k for a in arguments[takes_object:][:1] for k in getattr(a, "keys", [a])
                    ]
                    names = [getattr(key, "value", None) for key in keys] + [
                        k.arg for k in keywords
                    ]
                    yield from (f"{target}.{n if isinstance(n, str) else _COMPUTED}" for n in names)
                elif method.endswith("Config"):  # A literal given to a constructor.
                    given = (k.arg for k in keywords if isinstance(k.value, ast.Constant))
                    yield from (f"{method}.{name}" for name in given)


def _subject(
    written: str, fields: Mapping[str, str], variables: Mapping[str, object]
) -> str | None:
    base, _, last = written.rpartition(".")
    if base in _ENVIRONMENT:
        return last if last in variables else None
    # `AttentionConfig.backend` and `attention_config.backend` both stand for `attention_backend`.
    folded = re.sub(r"_?config\.", "_", written.lower())
    return next((f for f in fields if f in folded), None) if _SETTINGS.search(base) else None


def _writes(
    module: Module, fields: Mapping[str, str], variables: Mapping[str, object]
) -> Iterator[tuple[tuple[str, str], Slice]]:
    """Each after what is set, and the class, function or file that sets it."""
    slicer = Slicer(module, {})
    for statement in slicer.matching():
        written = list(_written(statement))
        subjects = {_subject(path, fields, variables) for path in written}
        if any(f"{table}.{_COMPUTED}" in written for table in _ENVIRONMENT):
            subjects |= slicer.slice(statement, statement.node).strings & variables.keys()
        for subject in sorted(filter(None, subjects)):
            code = slicer.slice(statement, statement.node)
            yield (subject, statement.holder or module.path), code


def startup_changes(
    files: ChangedFiles, old: Snapshot, new: Snapshot, catalog: Catalog
) -> Iterator[StartupChange]:
    domains = (domain for name, domain in catalog.domain.items() if name in new.domains)
    fields = {domain.backend: domain.name for domain in domains if domain.backend}
    # Where a write can be, so that few files need parsing.
    names = "|".join(map(re.escape, fields)) or "(?!)"
    pattern = (
        rf"(?:\.|^    )(?:{names})\w*(?:\[.*\]|: [^=\n]+)? ?=(?!=)"
        r"|(?:config\.backend|^    backend:.*) ?=(?!=)"
        rf"|(?:{names})(?:=[\"']|[\"'],|\w*\.(?:setdefault|update)\()|putenv\(|envs\.\w+ ?=(?!=)"
        r"|environ(?:\[.*\] ?=(?!=)|\.(?:setdefault|update|pop)\()|del os\.environ"
    )
    variables: dict[str, list[str]] = {}
    were: dict[tuple[str, str], list[Slice]] = {}
    are: dict[tuple[str, str], list[Slice]] = {}
    for is_new, module in files.modules(["backend", "environ", "putenv", "envs."], pattern):
        if not module.path.startswith(_NOT_SERVING):
            variables = variables or {**_variables(old), **_variables(new)}
            for key, code in _writes(module, fields, variables):
                (are if is_new else were).setdefault(key, []).append(code)
    for subject, holder in {**are, **were}:
        was, now = were.get((subject, holder), []), are.get((subject, holder), [])
        if Counter(code.digest for code in was) == Counter(code.digest for code in now):
            continue
        name = catalog.domain[fields[subject]].flag if subject in fields else subject
        verb = (
            "may set {} differently"
            if was and now
            else "now sets {}"
            if now
            else "no longer sets {}"
        )
        yield StartupChange(
            subject=subject,
            holder=holder,
            behavioural=None,
            summary=f"{holder} {verb.format(name)}",
            domains=[fields[subject]] if subject in fields else variables[subject],
            old_place=first_difference(was, now),
            new_place=first_difference(now, was),
        )
