"""Definitions that are named as code. A name is watched for existence, place and signature."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from kbtrack.code.fate import Written
from kbtrack.code.files import CodeFile
from kbtrack.code.index import CodeIndex
from kbtrack.code.modules import ANY_CPP, PACKAGE, module_name
from kbtrack.code.symbols import UnfollowableError
from kbtrack.wiki.citations.model import Citation, Fragment, Span
from kbtrack.wiki.citations.reading import NoteReading, citation, code_spans, tells_of_absence
from kbtrack.wiki.citations.slips import slip_citation

_NAME = re.compile(
    r"(?<![\w./:$@-])(?![a-z]++[^\w.])[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)*+(?![/*{]|::|-\w)"
)
_DISTINCTIVE = re.compile(
    r"[^\W_]_+[^\W_]|[a-z\d][A-Z]\w*[a-z]|[A-Z]{2}[a-z]{3}|^_[a-z]|^[A-Z]\w+\.[a-z]{4,}$"
)
_OURS = re.compile(r"(?i)\b(?:our|my)(?: own)? [`*]*$")
_MOST_NAMESAKES = 6
"""A name that more files define is watched only for its existence."""
_CONFIG = "vllm/config/"
_LONGEST_SHOWN = 160


class WrittenName(NamedTuple):
    fragment: Fragment
    name: str
    span: Span
    is_marked: bool
    """It has backticks or parentheses."""


_is_distinctive = lru_cache(maxsize=4096)(lambda name: _DISTINCTIVE.search(name) is not None)


def written_names(fragment: Fragment, taken: Sequence[Span]) -> Iterator[WrittenName]:
    text, spans = fragment.text, code_spans(fragment.text)
    for match in _NAME.finditer(text):
        name, (start, end) = match[0], match.span()
        is_alone = text[start - 1 : start] == "`" == text[end : end + 1]
        if not (_is_distinctive(name) or (is_alone and not name.isupper()) or name[:5] == "vllm."):
            continue
        if (
            "VLLM_" in name
            or _OURS.search(text, max(start - 12, 0), start)
            or any(a <= start < b for a, b in taken)
        ):
            continue
        is_marked = text.startswith("(", end) or any(a <= start < b for a, b in spans)
        yield WrittenName(fragment, name, (start, end), is_marked)


def _inherited(code: CodeIndex, holder: str, member: str) -> list[Written]:
    classes = (written for written in code.definitions(holder) if written[1].kind == "class")
    return [inherited for written in classes for inherited in code.inherited(written, member)]


@lru_cache(maxsize=8)
def _in_probes(code: CodeIndex) -> dict[str, list[Written]]:
    """The functions of the C++ that is at hand without a download."""
    functions: dict[str, list[Written]] = {}
    for file in filter(None, map(code.file, code.source.search("csrc/", ()))):
        for symbol in file.symbols:
            functions.setdefault(symbol.name, []).append((file, symbol))
    return functions


@lru_cache(maxsize=1 << 14)
def definitions_of(code: CodeIndex, name: str) -> list[Written] | None:
    """None if there are too many to tell which is meant."""
    holder, _, word = name.rpartition(".")
    with suppress(UnfollowableError):
        if name.startswith(f"{PACKAGE}."):
            return code.written(code.symbols.resolve(name))
        if not code.homes(word) or (holder and not code.homes(holder)):
            return _in_probes(code).get(name, [])
        homes = code.homes(holder or word)
        if len(homes) > _MOST_NAMESAKES:
            files = filter(None, (code.file(path) for path in homes if path.startswith(_CONFIG)))
            fields = [(f, s) for f in files for s in f.named(name) if s.kind == "constant"]
            return fields if len(fields) == 1 else None
        if holder:
            return code.definitions(name) or _inherited(code, holder, word)
        written = code.definitions(name)
        fields = [w for w in written if w[1].kind == "constant" and w[0].path.startswith(_CONFIG)]
        # Alone, a lower-case word is seldom meant as a variable of some class or module.
        return fields or [w for w in written if w[1].kind != "constant" or not name.islower()]
    return None


def _parameters(signature: str) -> list[str]:
    return re.split(r", (?![^()\[\]{}]*[)\]}].)", signature[1:-1] + " ")


def _header(written: Written) -> str:
    file, symbol = written
    text = "\n".join(file.lines(symbol.line, symbol.last))
    return text.partition(":\n")[0] if symbol.kind == "function" else text


def plain_default(value: str) -> str:
    """`0.9` for `Field(default=0.9, gt=0)`."""
    field = re.match(r"[Ff]ield\((?:default=)?([^,()=]+)[,)]", value)
    return field[1] if field else value


def signature_change(was: Written, now: Written) -> str:
    """A sentence on what changed of its parameters or its default, or nothing."""
    (old, symbol), (new, successor) = was, now
    if symbol.kind in ("class", "macro") or _header(was) == _header(now):
        return ""
    if symbol.kind != successor.kind:
        return ""  # As when a function gives way to an alias.
    before, after = old.signature(symbol), new.signature(successor)
    if symbol.kind == "constant":
        before, after = plain_default(before), plain_default(after)
    if before == after:
        return ""
    if symbol.kind == "function":
        ours, theirs = ([p.strip() for p in _parameters(s)] for s in (before, after))
        lost, gained = [p for p in ours if p not in theirs], [p for p in theirs if p not in ours]
        parts = [f"no longer takes {', '.join(lost)}"] if any(lost) else []
        parts += [f"now takes {', '.join(gained)}"] if any(gained) else []
        return f"{symbol.name} {' and '.join(parts) or f'took {before}; now it takes {after}'}."
    # A table grows all the time. It has no default, and its lines can be cited.
    if max(len(before), len(after)) > _LONGEST_SHOWN or not (before and after):
        return ""
    return f"{symbol.name} was {before}; now it is {after}."


def _is_still_used(code: CodeIndex, word: str) -> bool:
    """It may have become an attribute that `__init__` sets, or an import from a library."""
    pattern = re.compile(rf"(?m)\bself\.{word} *[:=]|^ *(?:from \S+ )?import .*\b{word}\b")
    return any(pattern.search(file.text) for file in code.files_with(word))


def defined_citation(
    reading: NoteReading, written: WrittenName, then: CodeIndex, was: Written, now: Written
) -> Citation:
    file, symbol = now
    change = signature_change(was, now)
    evidence = f"Since {then.name}, {change} It is at {file.place(symbol)}." if change else ""

    def is_intact(version: CodeFile) -> bool:
        return any(not signature_change(was, (version, s)) for s in version.named(was[1].name))

    blamed = change and file.path == was[0].path
    return citation(
        *("name", written.fragment, written.span),
        fate="changed" if change else "same" if file.path == was[0].path else "moved",
        evidence=evidence or f"{symbol.name} is at {file.place(symbol)}.",
        place=file.place(symbol),
        symbol=symbol.name,
        commit=reading.code.culprits(then).first(file.path, is_intact) if blamed else None,
    )


def gone_citation(
    reading: NoteReading, written: WrittenName, then: CodeIndex, was: Written
) -> Citation | None:
    if tells_of_absence(written.fragment):
        return None
    (file, symbol), succession = was, reading.code.succession(then, reading.now)
    evidence = f"{written.name} was in {file.path} at {then.name}; now it is gone from there."
    if heir := succession.counterpart(was) or succession.heir(was):
        evidence += f" Likely now {heir[1].name} at {heir[0].place(heir[1])}."
    elif len(namesakes := definitions_of(reading.now, symbol.name) or []) == 1:
        evidence += f" Another of that name is at {namesakes[0][0].place(namesakes[0][1])}."
    return citation(
        *("name", written.fragment, written.span, "gone", evidence, file.place(symbol)),
        symbol=symbol.name,
        commit=reading.code.culprits(then).first(file.path, lambda v: bool(v.named(symbol.name))),
    )


def _compared(reading: NoteReading, written: WrittenName, then: CodeIndex) -> Citation | None:
    before, after = definitions_of(then, written.name), definitions_of(reading.now, written.name)
    if before is None and after == []:
        before = then.definitions(written.name)
    if not before or after is None:
        return None
    if not after:
        word = before[0][1].word
        if written.name == word and (reading.now.homes(word) or _is_still_used(reading.now, word)):
            return None
        gone = gone_citation(reading, written, then, before[0])
        # In prose, the author may have something of the same name.
        in_command = written.fragment.language is not None
        return gone if gone is None or in_command else replace(gone, status="review")
    if written.fragment.language is not None or len({(f.path, s.name) for f, s in before}) > 1:
        if len(after) > 1:
            return citation("name", written.fragment, written.span, "same", "It is still defined.")
        return defined_citation(reading, written, then, after[0], after[0])
    succession = reading.code.succession(then, reading.now)
    now = after[0] if len(after) == 1 else succession.counterpart(before[0])
    return defined_citation(reading, written, then, before[0], now) if now else None


def name_citation(reading: NoteReading, written: WrittenName) -> Citation | None:
    """For a name that stands alone, without a file."""
    name = written.name
    if not _is_distinctive(name) and name.islower() and not name.startswith(f"{PACKAGE}."):
        return None
    if not written.is_marked and name.islower() and name.count("_") < 2 and "." not in name:
        return None
    then = reading.earliest(name, lambda code: definitions_of(code, name) != [])
    if then is None:
        return _module_citation(reading, written) or slip_citation(reading, *written[:3])
    cited = _compared(reading, written, then)
    return cited and replace(cited, record=reading.record(name, then, cited.fate))


def cpp_citation(reading: NoteReading, written: WrittenName) -> Citation | None:
    """For a name that the sentence says is C++. Looking for it may cost a download."""
    name = written.name
    if not (written.is_marked and "_" in name.strip("_")):
        return None
    if (then := reading.earliest(name, lambda code: code.definitions(name, ANY_CPP))) is None:
        return None
    before, after = (code.definitions(name, ANY_CPP) for code in (then, reading.now))
    if not after:
        gone = gone_citation(reading, written, then, before[0])
        cited = gone and replace(gone, status="review")
    else:
        is_one = len(before) == len(after) == 1
        cited = defined_citation(reading, written, then, (before if is_one else after)[0], after[0])
    return cited and replace(cited, record=reading.record(name, then, cited.fate))


def _module_citation(reading: NoteReading, written: WrittenName) -> Citation | None:
    """As in `python -m vllm.entrypoints.api_server`."""
    name, stem = written.name, written.name.replace(".", "/")
    if not name.startswith(f"{PACKAGE}."):
        return None
    if (then := reading.earliest(name, lambda code: code.symbols.is_module(name))) is None:
        return None
    if reading.now.symbols.is_module(name):
        return citation("name", written.fragment, written.span, "same", f"{name} is there.")
    if tells_of_absence(written.fragment):
        return None
    heir = reading.code.succession(then, reading.now).file(f"{stem}.py")
    evidence = f"The module {name} was there at {then.name}; now it is gone."
    evidence += f" Likely now {module_name(heir.path)}." if heir else ""
    record = reading.record(name, then, "gone")
    return citation("name", written.fragment, written.span, "gone", evidence, record=record)
