"""A digest of the part of kbtrack that a module can run, for the keys of cached results."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from functools import cache
from io import FileIO
from pathlib import Path

import msgspec

PACKAGE = Path(__file__).parent.parent
# A parse would take a second. An import that only a docstring holds does no harm.
_IMPORT = re.compile(rb"import (\([^)]*\)|.*)")
_FROM = re.compile(rb"\s*(?:from ([\w.]+) )?")
_NAME = re.compile(r"[\w.]+")


@cache
def _files() -> tuple[dict[str, str], list[str]]:
    """The file of each module, and the data files. Every command asks, and `Path` is slow."""
    modules, data = {}, []
    for folder, inner, names in os.walk(PACKAGE):
        inner[:] = [name for name in inner if name != "__pycache__"]
        package = PACKAGE.name + folder.removeprefix(str(PACKAGE)).replace(os.sep, ".")
        for name in names:
            if name.endswith(".py"):
                modules[f"{package}.{name[:-3]}".removesuffix(".__init__")] = folder + os.sep + name
            elif name.endswith(".toml"):
                data.append(folder + os.sep + name)
    return modules, sorted(data)


def _read(path: str) -> bytes:
    with FileIO(path) as stream:
        return stream.read()


@cache
def _scan(module: str) -> tuple[bytes, frozenset[str]]:
    """The digest of a module and of the data in its folder, and all that it may import."""
    modules = _files()[0]
    if module not in modules:
        return b"", frozenset()
    text, imported = _read(modules[module]), set()
    for match in _IMPORT.finditer(text):
        start = _FROM.fullmatch(text, text.rfind(b"\n", 0, match.start()) + 1, match.start())
        if start is None:
            continue
        if start[1] is None:
            imported.update(_NAME.findall(match[1].decode()))
            continue
        imported.add(origin := start[1].decode())
        if modules.get(origin, "").endswith("__init__.py"):
            imported.update(f"{origin}.{name}" for name in _NAME.findall(match[1].decode()))
    data = _data_digest(modules[module].rpartition(os.sep)[0] + os.sep)
    return hashlib.sha256(text + data).digest(), frozenset(imported)


@cache
def _data_digest(folder: str) -> bytes:
    paths = (path for path in _files()[1] if path.startswith(folder))
    return hashlib.sha256(b"".join(map(_read, paths))).digest()


@cache
def _distributions() -> list[str]:
    """Names with versions. `importlib.metadata` takes longer than most commands."""
    folder = Path(msgspec.__file__).parent.parent
    return sorted(path.stem.lower() for path in folder.glob("*.dist-info"))


def imported_by(module: str) -> set[str]:
    """The module and all that it imports, directly or not, at any time."""
    reached, pending = {module}, [module]
    while pending:
        fresh = _scan(pending.pop())[1] - reached
        reached |= fresh
        pending += fresh
    return reached


@cache
def code_digest(module: str) -> str:
    """Changes with Python, and with any code, data or library that a module reaches."""
    modules = sorted(imported_by(module))
    libraries = {name.partition(".")[0].lower() for name in modules} - {PACKAGE.name}
    prefixes = tuple(name + end for name in libraries - sys.stdlib_module_names for end in "-_")
    versions = [name for name in _distributions() if name.startswith(prefixes)]
    digest = hashlib.sha256(ascii([sys.version_info, versions]).encode())
    for name in modules:
        digest.update(_scan(name)[0])
    return digest.hexdigest()[:16]
