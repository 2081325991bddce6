"""A sentence, read: its words, its quotations, its names and its scope."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kbtrack.selection.catalog import Catalog
from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.lexicon import Lexicon, stem
from kbtrack.wiki.prose.mentions import Ref, find_refs
from kbtrack.wiki.prose.model import Item, Span
from kbtrack.wiki.prose.scope import Where, find_hardware, find_schemes
from kbtrack.wiki.prose.text import blank, quotations, without_markup

LONGEST = 4000
"""A longer run of text is no sentence. Its beginning is read, and the result says so."""
_MOST_NAMES = 100
"""The same goes for more names, since each is compared with the others."""
_AS_REGISTRY = re.compile(
    r"\b(?:(?:NV|MX)?FP[468]|INT8|W\d+A\d+|WNA16|mixed[- ]precision)"
    r"(?:[ -](?:W\d+A\d+|block|CUDA|ROCm|XPU|CPU|kernel|linear|candidate)){0,3}"
    r" (?:registry|list|order|kernels|candidates)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sentence:
    raw: str
    text: str
    """Without markup."""
    code: tuple[Span, ...]
    quoted: tuple[Span, ...]
    refs: tuple[Ref, ...]
    schemes: tuple[str, ...]
    """Those that it names, or else those of its context, or else those of its note."""
    schemes_named: bool
    words: str
    """Without the names of code."""
    where: Where
    names_package: bool
    lacks_software: bool
    """Whether it, or its context, speaks of a machine that lacks something."""

    # The rest comes from its context.
    has_schemes: bool = False
    """Whether they are its own or its context's, and not just those of its note."""
    around: Where = Where()  # noqa: RUF009 - it is frozen
    """The hardware that it is about if it names none."""
    inherited: tuple[Ref, ...] = ()
    """The kernels that it speaks of without naming them."""
    lead: str = ""
    """The words of its label, which tell what it is about if its own don't."""
    completes_lead: bool = False
    """As an answer or a cell does: those words count in any case."""
    labels: str = ""
    """The words of all headings and introductions above it."""
    before: str = ""
    """The words that lead up to a registry."""
    is_label: bool = False
    """It may only announce a subject."""
    is_silent: bool = False
    """What follows speaks for it, as an answer does for a question."""
    is_ranked: bool = False
    is_cell: bool = False

    @cached_property
    def own_words(self) -> str:
        return blank(self.text, self.quoted)

    @cached_property
    def is_past(self) -> bool:
        return any(map(wording.is_past, (self.own_words, f"{self.labels} {self.own_words}")))

    def of_kind(self, *kinds: str) -> list[Ref]:
        return [ref for ref in self.refs if ref.kind in kinds and ref.names]


@dataclass(frozen=True)
class Checked:
    """An outright check, with the words that it accounts for."""

    item: Item | None
    spans: Sequence[Span]


def _registries(lexicon: Lexicon, text: str, refs: Sequence[Ref]) -> list[Ref]:
    """Such as `the MXFP4 list`."""
    found = []
    for match in _AS_REGISTRY.finditer(text):
        if not any(match.start() - 2 < ref.end and ref.start < match.end() for ref in refs):
            words = re.sub(r"(?i)mixed[- ]precision", "int4", match[0])
            schemes = find_schemes(lexicon.new.schemes, words)
            names = [registry.name for registry in lexicon.registries_for(schemes)]
            short = match[0].lower().split()[0]
            exact = [n for n in names if lexicon.registries[n].short == short and len(schemes) > 1]
            if names:
                own = tuple(exact or names)
                found.append(Ref("registry", own, match[0], *match.span(), loose=True))
    return found


def parse(lexicon: Lexicon, catalog: Catalog, raw: str) -> Sentence:
    text, code = without_markup(raw[:LONGEST])
    refs = find_refs(lexicon, text, _packages(catalog))
    if len(refs) > _MOST_NAMES:
        return replace(parse(lexicon, catalog, raw[: refs[_MOST_NAMES - 1].start]), raw=raw)
    refs = sorted([*refs, *_registries(lexicon, text, refs)], key=lambda ref: ref.start)
    schemes = named = find_schemes(lexicon.new.schemes, text)
    if not schemes:
        exact = [ref for ref in refs if ref.names and not ref.loose]
        registries = {name for ref in exact if ref.kind == "registry" for name in ref.names}
        kernels = (lexicon.kernels[ref.names[0]] for ref in exact if ref.kind == "kernel")
        registries = registries or {name for kernel in kernels for name in kernel.registries}
        schemes = tuple(lexicon.schemes_for(registries)) if registries else ()
    words = without_names(text, refs)
    package = any(word in words and "_" in word for word in catalog.packages)
    own = set(re.findall(r"\w+", words.lower()))
    return Sentence(
        raw=raw,
        text=text,
        code=tuple(code),
        quoted=tuple(quotations(text)),
        refs=tuple(refs),
        schemes=schemes,
        schemes_named=bool(named),
        words=words,
        where=find_hardware(catalog, words),
        names_package=package,
        lacks_software=bool(
            wording.LACKING.search(words)
            and (wording.SOFTWARE.search(words) or own & catalog.packages.keys())
        ),
    )


def without_names(text: str, refs: Sequence[Ref]) -> str:
    kinds = ("kernel", "helper", "constant")
    return blank(text, (ref.span for ref in refs if ref.names and ref.kind in kinds))


def _packages(catalog: Catalog) -> set[str]:
    return {"triton", *(name.replace("_", "") for name in catalog.packages), stem("torch")}
