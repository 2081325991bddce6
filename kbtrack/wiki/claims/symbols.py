"""What the name of a definition or of a file means in a claim."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kbtrack.code.files import CodeFile
from kbtrack.code.modules import PACKAGE, module_name
from kbtrack.code.outlines import Symbol
from kbtrack.code.paths import file_name
from kbtrack.code.symbols import UnfollowableError
from kbtrack.snapshot.names import find_definitions
from kbtrack.support.errors import did_you_mean
from kbtrack.support.words import listing, short_path
from kbtrack.wiki.claims.results import Absent, Mistyped, Undecided
from kbtrack.workspace.revision import Revision

_DOTTED = re.compile(r"\w+(\.\w+){0,20}")
_IN_FILE = re.compile(r"([\w./+-]+?)(?:::([\w.:]+))?")
_FILE_ENDING = re.compile(r"\.(?:py|cu|cuh|cpp|cc|h|hpp|txt|cmake|md|toml|ya?ml|sh|json|rs)$")
_MOST_HOMES = 60


@contextmanager
def undecided_if_unfollowable() -> Iterator[None]:
    try:
        yield
    except UnfollowableError as error:
        raise Undecided(str(error)) from None


def _one(name: str, meanings: list[str]) -> str | None:
    if len(meanings) > 1:
        raise Mistyped(f"{name} is ambiguous; write {listing(meanings, 5, 'or')}.")
    return meanings[0] if meanings else None


def _in_package(revision: Revision, name: str) -> list[str]:
    """What a name may mean. Those that gates and selectors use come before all others."""

    def tracked(name: str) -> list[str]:
        return [key for key in find_definitions(revision.snapshot, name) if key.startswith(PACKAGE)]

    if used := tracked(name):
        return used
    symbols, (head, *rest) = revision.code.symbols, name.split(".")
    starts = [*tracked(head), *[head] * (head == PACKAGE)]
    if reached := [target for start in starts for target in symbols.follow(start, rest)]:
        return sorted(set(reached))
    if len(symbols.homes(head)) > _MOST_HOMES:
        raise Mistyped(f"{name} is too common a name; put its module or class before it.")
    return sorted(set(symbols.search(name)))


def _in_cpp(revision: Revision, name: str) -> list[str]:
    """Only the C++ that analysis reads, so that a typo doesn't fetch the rest."""
    files = filter(None, map(revision.code.file, revision.code.source.search("csrc/", ())))
    return [f"{file.path}::{name}" for file in files if name in file.text and file.named(name)]


def _path(revision: Revision, written: str) -> str:
    code = revision.code
    paths = code.needed_paths.ending(written) if written.endswith(".py") else []
    paths = [p for p in paths if short_path(p) == written] or paths or code.paths.ending(written)
    if path := _one(written, paths):
        return path
    hint = did_you_mean(written, code.paths.ending(file_name(written)))
    raise Absent(f"vLLM {revision.name} has no file {written!r}.", hint)


def resolve_name(revision: Revision, name: str) -> str:
    """The one thing that a name or a path means.

    In the package that is a dotted name, and elsewhere `path` or `path::name`.
    """
    name = name.strip().removesuffix("()")
    with undecided_if_unfollowable():
        if _DOTTED.fullmatch(name) and not _FILE_ENDING.search(name):
            if meaning := _one(name, _in_package(revision, name) or _in_cpp(revision, name)):
                return meaning
            if name == "Dockerfile":
                return _path(revision, name)
            match = revision.code.symbols.suggestion(name)
            raise Absent(
                f"vLLM {revision.name} has no definition {name!r}.",
                f" Did you mean {match}?" if match else "",
                match if match and match.lower() == name.lower() else None,
            )
        if not (written := _IN_FILE.fullmatch(name)) or not re.search(r"[./]", written[1]):
            raise Mistyped(f"{name!r} is not the name of a definition, such as Class.method.")
        path, inner = _path(revision, written[1]), written[2]
        file = revision.code.file(path)
        assert file is not None
        names = sorted({symbol.name for symbol in file.named(inner)}) if inner else []
        if inner and not (inner := _one(name, names)):
            hint = did_you_mean(written[2], (symbol.name for symbol in file.symbols))
            raise Absent(f"{path} has no definition {written[2]!r} in vLLM {revision.name}.", hint)
        if path.startswith(f"{PACKAGE}/") and path.endswith(".py"):
            return module_name(path) + (f".{inner}" if inner else "")
        return path + (f"::{inner}" if inner else "")


def outside_package(revision: Revision, meaning: str) -> tuple[CodeFile, list[Symbol]] | None:
    """The file and definitions behind a result of `resolve_name`, unless it is a dotted name."""
    if _DOTTED.fullmatch(meaning) and meaning.partition(".")[0] == PACKAGE:
        return None
    path, _, name = meaning.partition("::")
    file = revision.code.file(path)
    assert file is not None
    if file.is_binary:
        raise Mistyped(f"{path} is not a text file.")
    return file, file.named(name) if name else []
