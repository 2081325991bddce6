"""A digest of the part of kbtrack that a module can run, for the keys of cached results."""

from __future__ import annotations

import hashlib
import re
import sys
from functools import cache
from pathlib import Path

import msgspec

PACKAGE = Path(__file__).parent.parent
# A parse would take a second. An import that only a docstring holds does no harm.
_IMPORT = re.compile(rb"import (\([^)]*\)|.*)")
_FROM = re.compile(rb"\s*(?:from ([\w.]+) )?")


@cache
def _file_of(module: str) -> Path | None:
    top, *parts = module.split(".")
    if top != PACKAGE.name:
        return None
    stem = PACKAGE.joinpath(*parts)
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)


@cache
def _scan(module: str) -> tuple[bytes, frozenset[str]]:
    """The digest of a module and of the data in its folder, and all that it may import."""
    path = _file_of(module)
    if path is None:
        return b"", frozenset()
    text, imported = path.read_bytes(), set()
    for match in _IMPORT.finditer(text):
        start = _FROM.fullmatch(text, text.rfind(b"\n", 0, match.start()) + 1, match.start())
        if start is None:
            continue
        names = [name.decode() for name in re.findall(rb"[\w.]+", match[1])]
        if start[1] is None:
            imported.update(names)
            continue
        origin = start[1].decode()
        imported.add(origin)
        imported.update(f"{origin}.{name}" for name in names if _is_package(origin))
    return hashlib.sha256(text + _data_digest(path.parent)).digest(), frozenset(imported)


@cache
def _is_package(module: str) -> bool:
    path = _file_of(module)
    return path is not None and path.name == "__init__.py"


@cache
def _data_digest(folder: Path) -> bytes:
    paths = sorted(folder.rglob("*.toml"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).digest()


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
