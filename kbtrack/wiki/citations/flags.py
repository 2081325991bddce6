"""Flags of `vllm serve`, their values, and quantization methods."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kbtrack.code.files import FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.code.launch import Flag, normalised
from kbtrack.support.errors import closest
from kbtrack.support.words import listing
from kbtrack.wiki.citations.model import Citation, CitationKind, Fragment, Span
from kbtrack.wiki.citations.names import plain_default
from kbtrack.wiki.citations.reading import NoteReading, citation, code_spans, tells_of_absence
from kbtrack.wiki.citations.slips import intended

_VALUE = r"(?P<value>\w[\w.-]*+(?<!\.)|\w[\w-]*+)(?![/:{$])"
_FLAG = re.compile(
    r"(?<![\w/=.-])(?P<flag>--[a-z][\w-]*\w|-[a-z]{1,3}\b)"
    rf"(?:[\"']?(?:=|,? +|,?\s*\\?\n\s*(?:- +)?)[\"']?{_VALUE})?"
)
_KEY = re.compile(rf"(?m)^(?P<flag>[a-z][\w-]*):(?: +[\"']?{_VALUE})?")
_METHOD_ARGUMENT = re.compile(rf"\b(?:quantization|quant_method)\"?(?:=|: ?)[\"']?{_VALUE}")
_METHOD = re.compile(r"[a-z][\w-]+")
_ABOUT_METHODS = re.compile(r"quantiz|\bmethod")
_STARTS_VLLM = re.compile(r"\bvllm serve\b|vllm\.entrypoints\.[\w.]*api_server|vllm/vllm-\w+")
_STRUCTURED = ("yaml", "yml", "json", "toml")
_METHOD_FLAGS = ("--quantization", "-q")


class _WrittenFlag(NamedTuple):
    name: str
    span: Span
    value: Span | None
    is_given_to_vllm: bool


def _serve_arguments(script: str) -> set[str]:
    """The flags that some commands give to vLLM, and not to docker or another program."""
    from kbtrack.code.shell import commands_in

    flags: set[str] = set()
    for command in commands_in(re.sub(r"(?m)^\$ ", "", script)):
        line = " ".join(command.words)
        if start := _STARTS_VLLM.search(line):
            flags.update(word.partition("=")[0] for word in line[start.end() :].split())
    return flags


def _flag_at(match: re.Match[str], is_given: bool, prefix: str = "") -> _WrittenFlag:
    value = match.span("value") if match["value"] else None
    return _WrittenFlag(normalised(prefix + match["flag"]), match.span("flag"), value, is_given)


def _in_command(text: str, start: int, end: int) -> Iterator[_WrittenFlag]:
    given = _serve_arguments(text[start:end])
    flags = _FLAG.finditer(text, start, end)
    return (_flag_at(match, True) for match in flags if match["flag"] in given)


def _in_prose(text: str) -> Iterator[_WrittenFlag]:
    spans = code_spans(text)
    for start, end in spans:
        if _STARTS_VLLM.search(text, start, end):
            yield from _in_command(text, start, end)
        elif text.startswith("--", start):
            yield from (_flag_at(match, False) for match in _FLAG.finditer(text, start, end))
    for match in _FLAG.finditer(text):
        if match["flag"][:2] == "--" and not any(a <= match.start() < b for a, b in spans):
            yield _flag_at(match, False)


def _in_block(reading: NoteReading, fragment: Fragment) -> Iterator[_WrittenFlag]:
    text = fragment.text
    if fragment.language not in _STRUCTURED:
        yield from _in_command(text, 0, len(text)) if _STARTS_VLLM.search(text) else ()
        return
    if "vllm" in text.lower():
        yield from (_flag_at(m, False) for m in _FLAG.finditer(text) if m["flag"][:2] == "--")
    # A file for `--config` has flags for keys.
    keys = [_flag_at(match, False, "--") for match in _KEY.finditer(text)]
    for code in reading.at_hand(reading.note.since or reading.now.name) if keys else ():
        known = sum(_flag(reading, code, key.name) is not None for key in keys)
        yield from keys if 2 * known > len(keys) else ()


def _flag(reading: NoteReading, code: CodeIndex, name: str) -> Flag | None:
    """In full: vLLM takes any unique start of a flag, but that may be another program's."""
    flag = reading.code.launch(code).flag(name)
    return flag if flag and name in (flag.name, *flag.aliases, *flag.negations) else None


def _choices(reading: NoteReading, code: CodeIndex, name: str) -> Collection[str]:
    if name in _METHOD_FLAGS:
        return reading.code.launch(code).methods
    flag = _flag(reading, code, name)
    return (flag.choices or ()) if flag else ()


def _value(
    reading: NoteReading, fragment: Fragment, name: str, span: Span, is_sure: bool
) -> Citation | None:
    value, now = fragment.text[slice(*span)], reading.now
    kind: CitationKind = "method" if name in _METHOD_FLAGS else "flag"
    key, choices = f"{name}={value}", _choices(reading, now, name)
    what = "The quantization method" if kind == "method" else f"For {name}, the value"
    then = reading.earliest(key, lambda code: value in _choices(reading, code, name))
    if not choices or (value not in choices and tells_of_absence(fragment)):
        return None
    if then is None:
        right = intended(value, list(choices)) if is_sure else None
        if right is None or right.lower() == value.lower() or right == value.replace("-", "_"):
            return None
        evidence = f"{name} doesn't take {value} at {now.name}. Did you mean {right}?"
        return citation(kind, fragment, span, "wrong", evidence)
    if value in choices:
        record = reading.record(key, then, "same")
        return citation(kind, fragment, span, "same", f"{what} {value} is there.", record=record)
    added = sorted({*choices} - {*_choices(reading, then, name)})
    evidence = f"{what} {value} was there at {then.name}; now it is gone."
    evidence += f" Likely now {heir}." if (heir := closest(value, added)) else ""
    evidence += f" It takes {listing(list(choices), 12, 'or')}." if kind == "flag" else ""
    record = reading.record(key, then, "gone")
    return citation(
        kind,
        fragment,
        span,
        "gone",
        evidence,
        None,
        "broken" if is_sure else "review",
        record=record,
    )


def _flag_citation(
    reading: NoteReading, fragment: Fragment, written: _WrittenFlag
) -> Citation | None:
    name, span, launch = written.name, written.span, reading.code.launch(reading.now)
    then = reading.earliest(name, lambda code: _flag(reading, code, name))
    flag = launch.flag(name)
    if not launch.flags or (flag is None and tells_of_absence(fragment)):
        return None
    if then is None:
        is_slip = written.is_given_to_vllm and flag is None and not reading.is_partial
        if not (right := intended(name, list(launch.flags)) if is_slip else None):
            return None
        evidence = f"vLLM {reading.now.name} has no flag {name}. Did you mean {right}?"
        return citation("flag", fragment, span, "wrong", evidence)
    if flag is None:
        heir = closest(name, launch.flags.keys() - reading.code.launch(then).flags.keys())
        evidence = f"The flag {name} was there at {then.name}; now it is gone."
        return citation(
            *("flag", fragment, span, "gone", evidence + (f" Likely now {heir}." if heir else "")),
            status="broken" if written.is_given_to_vllm else "review",
            record=reading.record(name, then, "gone"),
        )
    was, place = _flag(reading, then, name), FileLines(flag.file, flag.line, flag.line)
    is_set = fragment.language is not None or written.is_given_to_vllm or _is_set(fragment, written)
    before, after = (plain_default(f.default or "") if f else "" for f in (was, flag))
    if before and after and before != after and not is_set and "(" not in before + after:
        evidence = f"The default of {name} was {before} at {then.name}; now it is {after}."
        record = reading.record(name, then, "changed")
        return citation("flag", fragment, span, "changed", evidence, place, record=record)
    record = reading.record(name, then, "same")
    return citation("flag", fragment, span, "same", f"vLLM takes {name}.", place, record=record)


def _is_set(fragment: Fragment, written: _WrittenFlag) -> bool:
    """In plain words, what follows a flag may be just the next word."""
    if written.value is None or "default" in fragment.text:
        return False
    return fragment.text[written.span[1]] == "=" or fragment.text[written.span[0] - 1] == "`"


def flag_citations(reading: NoteReading, fragment: Fragment) -> Iterator[Citation | None]:
    text, values = fragment.text, set()
    if fragment.language is not None:
        flags = _in_block(reading, fragment)
    else:
        flags = _in_prose(text) if "--" in text or "vllm " in text else iter(())
    for written in flags:
        yield _flag_citation(reading, fragment, written)
        if written.value:
            values.add(written.value)
            yield _value(reading, fragment, written.name, written.value, written.is_given_to_vllm)
    if "quant" in text or _ABOUT_METHODS.search(text.lower()):
        spans = [match.span("value") for match in _METHOD_ARGUMENT.finditer(text)]
        spans += code_spans(text) if fragment.language is None else []
        spans = [span for span in spans if span not in values and _METHOD.fullmatch(text, *span)]
        for span in sorted(set(spans)):
            yield _value(reading, fragment, _METHOD_FLAGS[0], span, False)
