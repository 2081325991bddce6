"""The flags, variables and packages under which a sentence speaks, as keywords of a claim."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from typing import Any

from kbtrack.selection.records import LINEAR
from kbtrack.wiki.prose.lexicon import Lexicon, Named
from kbtrack.wiki.prose.spans import Token, kinds_of
from kbtrack.wiki.prose.words import vocabulary

Keywords = dict[str, Any]
Setting = tuple[Keywords, ...]
"""What some words can mean. "With AITER" may or may not include its switch."""

_VARIABLE = re.compile(r"\b(VLLM_[A-Z0-9_]{1,80})(?: {0,2}= {0,2}| +(?:is )?(?:set )?to +)")
_VALUE = re.compile(r"""['"]?([\w,]{0,300}\w)['"]?""")
_WORD = re.compile(r"""['"]?([\w-]{1,60})['"]?""")
_FLAG = re.compile(r"(?<![\w-])--[a-z][\w.-]*")
_NUMERIC = ("block_size", "group_size", "head_size", "tp")
_OPENERS = ("with", "without", "disabling")
_CONDITIONS = ("if", "when", "whenever", "once")


@cache
def _keywords() -> re.Pattern[str]:
    names = "|".join("[ _-]".join(words) for words in sorted(vocabulary().keywords, reverse=True))
    return re.compile(rf"(?i)(?<![\w-])(?P<dashes>--?)?(?P<name>{names})(?P<gap> *= *| +of +| *)")


def written_in(lexicon: Lexicon, text: str, code: list[tuple[int, int]]) -> Iterator[Token]:
    """`VLLM_X=1`, `--linear-backend marlin`, `tp=8` and "head size 256"."""
    taken: dict[int, Token] = {}

    def add(match: re.Match[str], end: int, keywords: Keywords) -> None:
        start = match.start()
        taken[start] = Token("setting", start, end, text[start:end], ((keywords,),))

    for match in _VARIABLE.finditer(text):
        if value := _VALUE.match(text, match.end()):
            add(match, value.end(), {"env": {match[1]: value[1]}})
    for match in _keywords().finditer(text):
        name = vocabulary().keywords[tuple(re.split("[ _-]", match["name"].lower()))]
        if name in _NUMERIC and (value := re.match(r"\d{1,6}\b", text[match.end() :][:8])):
            number = int(value[0])
            keywords = {"settings": {name: number}} if name == "head_size" else {name: number}
            add(match, match.end() + value.end(), keywords)
        is_code = match["gap"] and (match["dashes"] or "=" in match["gap"])
        if name not in _NUMERIC and is_code and (value := _WORD.match(text, match.end())):
            add(match, value.end(), {name: value[1]})
    yield from taken.values()
    for match in _FLAG.finditer(text):
        kind, meaning = vocabulary().phrases.get(tuple(match[0][2:].split("-")), ("", None))
        if kind == "settings":
            yield Token("setting", *match.span(), match[0], ((meaning,),))
        elif match.start() not in taken:
            yield Token("circumstance", *match.span(), match[0])


def _package(lexicon: Lexicon, named: Named) -> str | None:
    folded = "".join(named.words)
    return next((p for p in lexicon.catalog.packages if p.replace("_", "") == folded), None)


def _meant(lexicon: Lexicon, named: Named, state: str) -> Setting:
    package = _package(lexicon, named)
    switch = vocabulary().switches.get(package or "")
    if state == "disabled" and switch:
        return ({"env": {switch: "0"}},)
    if state == "disabled":
        variable = lexicon.catalog.domain[LINEAR].disabled_by
        classes = [c for c in lexicon.members(named, LINEAR) if c in lexicon.snapshot.kernels]
        return ({"env": {variable: ",".join(classes)}},) if classes else ()
    if not package:
        return ()
    if state == "absent":
        bundled = [p for p in lexicon.catalog.packages if p.endswith(f".{package}")]
        return ({"without_packages": (package, *bundled)},)
    present: Keywords = {"with_packages": (package,)}
    switched = [{**present, "env": {switch: "1"}}] if switch else []
    return tuple(switched) if state == "enabled" and switch else (*switched, present)


def with_packages(lexicon: Lexicon, tokens: list[Token]) -> list[Token]:
    """Reads "without FlashInfer", "with AITER enabled" and "when Marlin is disabled"."""
    result = list(tokens)
    for at in reversed(range(1, len(tokens))):
        if tokens[at].kind != "kernel":
            continue
        lead = at - 1 - (at > 1 and tokens[at - 1].text.lower() == "the")
        opener, named = tokens[lead], tokens[at].values[0]
        if opener.kind not in _OPENERS and opener.text.lower() not in _CONDITIONS:
            continue
        end = at + 1
        while end < len(result) and result[end].text.lower() in ("is", "package", "library"):
            end += 1
        following = result[end] if end < len(result) else opener
        is_on = following.text.lower() in ("enabled", "available") or (
            following.kind == "on" and kinds_of(result[end + 1 : end + 2]) <= {","}
        )
        if following.kind in ("installed", "absent", "disabled") or is_on:
            state, end = "enabled" if is_on else following.kind, end + 1
        elif opener.kind in ("without", "disabling"):
            state = "absent" if opener.kind == "without" else "disabled"
        elif opener.kind == "with" and _is_premise(tokens, lead, at):
            state = "installed"
        else:
            continue
        if setting := _meant(lexicon, named, state):
            result[lead:end] = [opener.called("setting").through(result[end - 1], setting)]
    return [_opens_setting(token, result[at + 1 : at + 3]) for at, token in enumerate(result)]


def _is_premise(tokens: list[Token], lead: int, at: int) -> bool:
    """Whether "with AITER" is a circumstance, and not the kernel that something runs with."""
    switched = "".join(tokens[at].values[0].words) in vocabulary().switches
    return lead == 0 or switched or (tokens[lead - 1].kind in ("but", ";"))


def _opens_setting(token: Token, following: list[Token]) -> Token:
    """ "If VLLM_X=1 is set" is no guess."""
    ahead = [t.kind for t in following if t.kind != "filler"][:1]
    is_opener = token.text.lower() in _CONDITIONS and ahead == ["setting"]
    return token.called("filler") if is_opener else token


def combinations(settings: Iterable[Setting]) -> list[Keywords]:
    """The keywords for each way of reading some settings together."""
    merged: list[Keywords] = []
    for choice in product(*settings):
        keywords: Keywords = {}
        for name, value in (pair for part in choice for pair in part.items()):
            if isinstance(value, dict):
                value = {**keywords.get(name, {}), **value}
            elif isinstance(value, tuple):
                value = (*keywords.get(name, ()), *value)
            keywords[name] = value
        merged.append(keywords)
    return merged
