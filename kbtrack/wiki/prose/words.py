"""The vocabulary of words.toml, and how a text is cut into the words that it lists."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

_ATOM = re.compile(
    r"\w++(?![.*'])"  # Most words, and only for speed.
    r"|(?i:(?:ca|wo)n't|\w+?(?=n't\b)|n't|'(?:s|ll|re)\b)|[\w*]+(?:\.[\w*]+)*"
    r"|->|=>|[<>=]=|--|\.\.+|(?<!\w)-|-(?!\w)|[^\s\w\ufe0f-]"
)
_SPELT_OUT = {"n't": "not", "can't": "cannot", "won't": "not", "'ll": "will", "'re": "are"}


class Atom(msgspec.Struct, frozen=True, gc=False):
    """A word or a mark. A hyphen between two words is a space."""

    word: str
    """In lower case, and without contractions."""
    start: int
    end: int


def atoms(text: str) -> list[Atom]:
    return [
        Atom(_SPELT_OUT.get(word := match[0].lower(), word), match.start(), match.end())
        for match in _ATOM.finditer(text)
    ]


class Model(msgspec.Struct, frozen=True):
    name: str
    experts: str | None = None
    attention: str | None = None
    format: str | None = None


@dataclass(frozen=True)
class Vocabulary:
    phrases: dict[tuple[str, ...], tuple[str, Any]]
    """For each phrase: its kind, and what it stands for."""
    beginnings: frozenset[tuple[str, ...]]
    keywords: dict[tuple[str, ...], str]
    unusual_schemes: frozenset[str]
    attention_schemes: dict[str, str]
    family_words: frozenset[str]
    libraries: frozenset[str]
    engines: frozenset[str]
    switches: dict[str, str]
    models: tuple[Model, ...]

    def phrase_at(self, words: Sequence[str], at: int) -> tuple[int, str, Any] | None:
        """The longest phrase that starts at a word: where it ends, its kind and its meaning."""
        longest = None
        phrase: tuple[str, ...] = ()
        while at < len(words) and (phrase := (*phrase, words[at])) in self.beginnings:
            at += 1
            longest = (at, *self.phrases[phrase]) if phrase in self.phrases else longest
        return longest


def _phrases(listed: str) -> Iterator[tuple[str, ...]]:
    for pattern in filter(str.strip, listed.split(",")):
        for parts in product(*(part.split("|") for part in re.split(r"[()]", pattern))):
            yield tuple(atom.word for atom in atoms("".join(parts)))


@cache
def vocabulary() -> Vocabulary:
    data = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
    entries = [(listed, kind, None) for kind, listed in data["words"].items()]
    for kind in ("ordinals", "formats", "families", "platforms", "lines", "loaders", "settings"):
        entries += [(listed, kind, meaning) for listed, meaning in data[kind].items()]
    phrases: dict[tuple[str, ...], tuple[str, Any]] = {}
    for listed, kind, meaning in entries:
        for phrase in _phrases(listed):
            if phrases.setdefault(phrase, (kind, meaning))[0] != kind:
                raise ValueError(f"words.toml has {' '.join(phrase)!r} in two classes.")
    return Vocabulary(
        phrases=phrases,
        beginnings=frozenset(phrase[: n + 1] for phrase in phrases for n in range(len(phrase))),
        keywords={p: name for listed, name in data["keywords"].items() for p in _phrases(listed)},
        unusual_schemes=frozenset(data["schemes"]["unusual"]),
        attention_schemes=data["schemes"]["attention"],
        family_words=frozenset(data["families"].values()),
        libraries=frozenset(data["libraries"]["names"]),
        engines=frozenset(data["libraries"]["engines"]),
        switches=data["switches"],
        models=msgspec.convert(data["models"], tuple[Model, ...]),
    )
