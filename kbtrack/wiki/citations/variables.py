"""Environment variables: whether vLLM still reads them, and with which default."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from kbtrack.code.files import FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.code.modules import ENVS_PATH, environment_entries
from kbtrack.support.errors import closest
from kbtrack.wiki.citations.model import Citation, CitationFate, Fragment, Span
from kbtrack.wiki.citations.reading import NoteReading, citation, tells_of_absence
from kbtrack.wiki.citations.slips import slip_citation

_VARIABLE = re.compile(r"(?<!\w)VLLM_[A-Z0-9_]*[A-Z0-9](?![\w*{…]|\.\.\.)")
_IS_SET = re.compile(r"[`\"']?(?:=|: |\s+(?:to|set to)\s)")
_SWITCHES = {"true": "1", "false": "0"}


@lru_cache(maxsize=8)
def _entries(code: CodeIndex) -> dict[str, ast.expr]:
    tree = (file := code.file(ENVS_PATH)) and file.tree
    return environment_entries(tree) if tree else {}


def _is_read(code: CodeIndex, name: str) -> bool:
    """Some are read straight from the environment."""
    return name in _entries(code) or any(f'"{name}"' in file.text for file in code.files_with(name))


def _default(entry: ast.expr | None, name: str) -> str | None:
    """The argument after the variable's name, as in `os.getenv(name, "1")`."""
    for node in ast.walk(entry) if entry else ():
        match node:
            case ast.Call(args=[ast.Constant(asked), ast.Constant(default), *_]) if asked == name:
                return str(default)
    return None


def _fate(
    reading: NoteReading, fragment: Fragment, span: Span, then: CodeIndex
) -> tuple[CitationFate, str] | None:
    name, now = fragment.text[slice(*span)], reading.now
    if not _is_read(now, name):
        if tells_of_absence(fragment) or not _entries(now):
            return None
        heir = closest(name[5:], {new[5:] for new in _entries(now).keys() - _entries(then).keys()})
        hint = f" Likely now VLLM_{heir}." if heir else ""
        return "gone", f"vLLM read {name} at {then.name}; now it doesn't.{hint}"
    before, after = (_default(_entries(code).get(name), name) for code in (then, now))
    is_set = fragment.language is not None or _IS_SET.match(fragment.text, span[1])
    meanings = {_SWITCHES.get(value.lower(), value) for value in (before, after) if value}
    if len(meanings) > 1 and (not is_set or "default" in fragment.text):
        return "changed", f"The default of {name} was {before} at {then.name}; now it is {after}."
    return "same", f"vLLM reads {name}."


def _variable(reading: NoteReading, fragment: Fragment, span: Span) -> Citation | None:
    name, now = fragment.text[slice(*span)], reading.now
    removal = (
        None if name in _entries(now) else reading.code.launch(now).removed_variables.get(name)
    )
    if removal:
        evidence = (
            f"vLLM {now.name} refuses to start with {name}, which was removed. {removal.message}"
        )
        place = FileLines(removal.file, removal.line, removal.line)
        is_known = tells_of_absence(fragment)
        return None if is_known else citation("variable", fragment, span, "gone", evidence, place)
    if (then := reading.earliest(name, lambda code: _is_read(code, name))) is None:
        return slip_citation(reading, fragment, name, span, list(_entries(now)), "variable")
    if (verdict := _fate(reading, fragment, span, then)) is None:
        return None
    entry = _entries(now).get(name)
    where = FileLines(ENVS_PATH, entry.lineno, entry.end_lineno or entry.lineno) if entry else None
    record = reading.record(name, then, verdict[0])
    return citation("variable", fragment, span, *verdict, where, record=record)


def variable_citations(reading: NoteReading, fragment: Fragment) -> Iterator[Citation | None]:
    matches = _VARIABLE.finditer(fragment.text) if "VLLM_" in fragment.text else ()
    return (_variable(reading, fragment, match.span()) for match in matches)
