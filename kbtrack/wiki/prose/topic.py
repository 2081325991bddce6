"""What the part of a sentence around a mention says something about."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kbtrack.selection.catalog import Catalog
from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.gates import Both, changed_tests
from kbtrack.wiki.prose.lexicon import Lexicon
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.outcomes import Scope
from kbtrack.wiki.prose.scope import Where, find_hardware, find_schemes, find_settings
from kbtrack.wiki.prose.sentence import Sentence, without_names
from kbtrack.wiki.prose.text import blank

_CLAUSE = re.compile(r"[,;] (?:and|but|so|yet|with) |;| while | whereas |, (?=on |for )|, ")
_FACT = re.compile(r"(installed|on_path|env|cpu_has|library)\('([^']+)'\)")
_DTYPES = {"fp16": "float16", "half": "float16", "bf16": "bfloat16", "fp32": "float32"}


@dataclass(frozen=True)
class Topic:
    text: str
    """The words that no outright check accounts for."""
    scope: Scope
    kernels: Sequence[Ref]
    """All that the sentence mentions."""
    checked: bool
    """Whether something in the sentence was checked outright."""
    in_list: bool
    """Whether it names a registry, in words that were not."""
    sentence: Sentence
    lead: str = ""
    """The words at the end of `text` that come from the sentence's label."""

    def _has(self, words: re.Pattern[str]) -> bool:
        return words.search(self.text) is not None

    @property
    def where(self) -> Where:
        return self.scope.where

    @cached_property
    def gate_where(self) -> Where:
        """What a gate asks for is the same under any heading."""
        borrowed = not self.where.spans and not self._has(wording.THERE)
        absolute = self.own_gate or self.exhaustive or self._has(wording.UNGATED)
        unplaced = borrowed and (absolute or not self.kernels) and not self.sentence.completes_lead
        return Where() if unplaced else self.where

    @cached_property
    def fields(self) -> list[str]:
        # "Per-tensor FP8" is a scheme's name.
        text = re.sub(r"(?i)per-\w+ +(?:FP|INT)\d", "", self.text)
        if not (self.gate or self.exhaustive or self.negated):
            text = re.sub(r"\d-bit", "", text)  # So is "4-bit", unless it is a limit.
        return [name for name, words in wording.FIELDS.items() if words.search(text)]

    @cached_property
    def software(self) -> bool:
        return self._has(wording.SOFTWARE) or "VLLM_" in self.text or self.sentence.names_package

    @cached_property
    def exhaustive(self) -> bool:
        return self._has(wording.EXHAUSTIVE)

    @cached_property
    def negated(self) -> bool:
        return self._has(wording.NEGATION) or self.text.startswith("[ ]")

    @cached_property
    def denies_running(self) -> bool:
        return self.negated or self._has(wording.FAILING)

    @cached_property
    def gate(self) -> bool:
        runs = (run.end() for run in wording.RUNS_ON.finditer(self.text))
        on_hardware = any(end < s[0] <= end + 24 for end in runs for s in self.where.spans)
        first = min((ref.start for ref in self.kernels), default=0)
        subject = all(first <= start for start, _ in self.where.spans)
        return self._has(wording.GATE) or (on_hardware and subject)

    @cached_property
    def own_gate(self) -> bool:
        """Whether a kernel is what supports or needs, rather than, say, a card."""
        ends = [ref.end for ref in self.kernels]
        verbs = (*wording.GATE.finditer(self.text), *wording.RUNS_ON.finditer(self.text))
        between = (
            self.text[end : verb.start()] for verb in verbs for end in ends if end <= verb.start()
        )
        passive = re.search(r"(?:supported|accepted|refused|rejected) by|gates? of", self.text)
        passive = passive or wording.GATE.search(self.lead)
        return self.gate and bool(passive or any(len(words.split()) < 6 for words in between))

    @cached_property
    def sole(self) -> bool:
        return self._has(wording.SOLE)

    @cached_property
    def wins(self) -> bool:
        return self._has(wording.WINS)

    @cached_property
    def relative(self) -> bool:
        words = blank(self.text, ((end, end + 12) for _, end in self.where.spans))
        ranked = self.place is not None or wording.RELATIVE.search(words) is not None
        return len(self.kernels) > 1 and (ranked or self._has(wording.TRIED_IN_ORDER))

    @cached_property
    def place(self) -> str | None:
        """Which position in a list it speaks of."""
        if self.sentence.is_ranked:
            return "index"
        kinds = {"index": wording.POSITION, "last": wording.LAST, "first": wording.FIRST}
        found = next((kind for kind, words in kinds.items() if self._has(words)), None)
        # There are more ways to name a place in a list than to say that something is in it.
        unsaid = self.in_list and len(self.kernels) == 1 and not self._has(wording.MEMBER)
        return found or ("any" if unsaid and not (self.gate or self.wins) else None)

    @cached_property
    def listed(self) -> bool:
        return self.in_list or self._has(wording.LISTED)

    @cached_property
    def cost(self) -> bool:
        return self._has(wording.COST)

    @cached_property
    def location(self) -> bool:
        return self._has(wording.LOCATION) and ".py" in self.text

    @cached_property
    def any_layer(self) -> bool:
        return self._has(wording.ANY_LAYER) and not self.fields and "is_supported" not in self.text

    @cached_property
    def states_bound(self) -> bool:
        """Whether the hardware is named as what a gate asks for, rather than as a place."""
        for start, end in self.where.spans:
            stop = min([end + 20, *(ref.start for ref in self.kernels if ref.start >= end)])
            before, after = self.text[max(0, start - 50) : start], self.text[end:stop]
            if wording.NECESSARY.search(before) or wording.EXHAUSTIVE.search(before + after):
                return not self.negated or not wording.NEGATION.search(before)
        return bool(self.where.spans and wording.NECESSARY.search(self.lead))

    @cached_property
    def general(self) -> bool:
        """Nothing tells which side of a mention it rests on, so every side counts."""
        narrower = self.gate, self.wins, self.relative, self.place, self.listed, self.cost
        return not (any(narrower) or self.fields or self.software or self.location or self.checked)

    def gate_hardware(self, catalog: Catalog) -> Where:
        """`needs SM100` is also about the devices that it rules out."""
        if not self.states_bound:
            return self.gate_where
        platforms = self.where.platforms
        others = [
            d for d in catalog.hardware.values() if self.exhaustive or d.platform in platforms
        ]
        whole = frozenset(platforms & {"rocm"} if self.exhaustive else ())
        return replace(self.where, hardware=(*self.where.hardware, *others), whole=whole)

    def names_fact_of(self, helper: Both) -> bool:
        """Whether it speaks of the kind of thing that came or went in a helper's condition."""
        changed = {found for test in changed_tests(helper) for found in _FACT.findall(test)}
        kinds = {kind for kind, _ in changed} - {"installed"}
        known = {found for side in helper for found in _FACT.findall(side.text)}
        words = {name.lower() for kind, name in known if kind in kinds or (kind, name) in changed}
        text = self.text.lower()
        if "on_path" in kinds and self._has(wording.TOOLS):
            return True
        return any(word in text for word in words) or (self.exhaustive and self.software)

    def names_test_in(self, tests: Sequence[str]) -> bool:
        """Whether a test of a layer is about a field that it names. One value is judged alone."""
        words = {_DTYPES.get(word, word) for word in re.findall(r"-?\w+", self.text.lower())}
        for field in self.fields:
            own = [test for test in tests if field in test.partition(" ")[0]]
            values = {w for w in words if re.fullmatch(r"-?\d+|b?float\d\w*|u?int\d\w*", w)}
            alone = len(values) == 1 and not self.exhaustive
            for test in own:
                value = re.fullmatch(r"layer\.\w+ == (?:\w+\.)?(-?\w+)", test)
                if not (alone and value) or value[1] in values:
                    return True
        return self.any_layer


def _clauses(text: str, kernels: Sequence[Ref], where: Where) -> Iterator[tuple[int, int]]:
    """Stretches that each have kernels and hardware of their own."""

    def complete(start: int, end: int) -> bool:
        named = any(start <= ref.start < end for ref in kernels)
        return named and any(start <= span[0] < end for span in where.spans)

    start = 0
    for cut in _CLAUSE.finditer(text):
        if complete(start, cut.start()) and complete(cut.end(), len(text)):
            yield start, cut.start()
            start = cut.start()
    yield start, len(text)


def topics(
    lexicon: Lexicon, catalog: Catalog, sentence: Sentence, text: str, checked: bool
) -> list[tuple[int, Topic]]:
    """The topic of each stretch of a sentence, by where the stretch ends."""
    kernels = [*sentence.inherited, *sentence.of_kind("kernel")]
    words = without_names(text, sentence.refs)
    where = sentence.where
    if checked and where.spans != (left := find_hardware(catalog, words)).spans:
        where = left
    where = where if where.hardware else sentence.around
    software = lexicon.new.software if sentence.lacks_software else ("default",)
    settings = find_settings(sentence.text, lexicon.new.backends)
    settings = settings or find_settings(sentence.labels, lexicon.new.backends)
    in_list = any(text[ref.start : ref.end].strip() for ref in sentence.of_kind("registry"))
    scope = Scope(where, sentence.schemes, software, settings)
    whole = Topic(words, scope, kernels, checked, in_list, sentence)
    if sentence.lead and (whole.general or sentence.completes_lead):
        whole = replace(whole, text=f"{words} {sentence.lead}", lead=sentence.lead)
    stretches = list(_clauses(words, kernels, where)) if len(kernels) > 1 else []
    if len(stretches) < 2:
        return [(len(text), whole)]
    found = []
    for start, end in stretches:
        own = blank(words, [(0, start), (end, len(words))])
        schemes = find_schemes(lexicon.new.schemes, own) or sentence.schemes
        scope = replace(whole.scope, where=find_hardware(catalog, own), schemes=schemes)
        topic = replace(whole, text=own, scope=scope)
        found.append((end, replace(topic, text=whole.text) if topic.general else topic))
    return found
