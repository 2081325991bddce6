"""Kernels, definitions and paths without what they repeat: mostly the names of their folders."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import asdict, fields, replace

from kbtrack.selection.layout import module_name
from kbtrack.selection.records import Definition, Kernel

Names = Callable[[tuple[str, ...], str], tuple[str, ...]]
"""Turns dotted names into keys of a table, or back. It also takes the name of their user."""
_AS_KERNEL = "="
"""Stands for a gate's condition where that is the kernel's whole condition."""
if TYPE_CHECKING:
    Member = Any
else:
    Member = msgspec.defstruct(
        "Member",
        [
            ("short", str | None, None),
            *(
                (field.name, field.type, field.default)
                for field in fields(Definition)
                if field.name not in ("short", "file")
            ),
        ],
        kw_only=True,
    )
    """A definition, without the file, and without a short name that its key tells."""


class FileMembers(msgspec.Struct, kw_only=True):
    file: str
    prefix: str | None = None
    """What the dotted names start with, if not the file's module."""
    members: dict[str, Member]


def _prefix(name: str, definition: Definition) -> str:
    return name.removesuffix(definition.short) if name.endswith(definition.short) else ""


def shorten_definitions(definitions: dict[str, Definition], names: Names) -> list[FileMembers]:
    groups = []
    for (file, prefix), run in groupby(definitions.items(), lambda d: (d[1].file, _prefix(*d))):
        members = {}
        for name, definition in run:
            key, values = name.removeprefix(prefix), asdict(definition)
            values |= {"uses": names(definition.uses, name)}
            values |= {"short": None if definition.short == key else definition.short}
            del values["file"]
            members[key] = Member(**values)
        unusual = None if prefix == f"{module_name(file)}." else prefix
        groups.append(FileMembers(file=file, prefix=unusual, members=members))
    return groups


def expand_definitions(groups: Sequence[FileMembers], names: Names) -> dict[str, Definition]:
    definitions = {}
    for group in groups:
        prefix = f"{module_name(group.file)}." if group.prefix is None else group.prefix
        for key, member in group.members.items():
            short = key if member.short is None else member.short
            values: Any = asdict(member) | {"short": short, "uses": names(member.uses, "")}
            definitions[prefix + key] = Definition(file=group.file, **values)
    return definitions


def _with_gates(kernel: Kernel, names: Names, conditions: dict[str, str]) -> Kernel:
    gates = (
        replace(
            gate,
            uses=names(gate.uses, gate.definition),
            condition=conditions.get(gate.condition, gate.condition),
        )
        for gate in kernel.gates
    )
    return replace(kernel, gates=tuple(gates))


def shorten_kernels(kernels: dict[str, Kernel], names: Names) -> dict[str, Kernel]:
    return {n: _with_gates(k, names, {k.condition: _AS_KERNEL}) for n, k in kernels.items()}


def expand_kernels(kernels: dict[str, Kernel], names: Names) -> dict[str, Kernel]:
    return {n: _with_gates(k, names, {_AS_KERNEL: k.condition}) for n, k in kernels.items()}


def by_folder(files: dict[str, str | None]) -> dict[str, dict[str, str | None]]:
    """A package counts with its parent, since most were only looked for."""
    folders: dict[str, dict[str, str | None]] = {}
    for path, file_id in files.items():
        split = path.removesuffix("/__init__.py").rfind("/") + 1
        folders.setdefault(path[:split], {})[path[split:]] = file_id
    return folders


def by_path(folders: dict[str, dict[str, str | None]]) -> dict[str, str | None]:
    files = ((folder + name, i) for folder, ids in folders.items() for name, i in ids.items())
    return dict(sorted(files))
