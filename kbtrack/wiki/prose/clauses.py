"""The clauses of a sentence, each with what it takes over from those before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from kbtrack.wiki.prose.lexicon import Named
from kbtrack.wiki.prose.phrases import COSTS, PLACES, VERBS, Phrase, phrases_of
from kbtrack.wiki.prose.spans import LIGHT, SLOTS, Token, content, kinds_of, values_of
from kbtrack.wiki.prose.topic import DOMAINS, FIELD_OF, Topic, topic_of

NO_FACT = frozenset({"past", "guess", "unreal", "denial", "engine", "version", "?"})
"""The kinds after which a sentence says nothing of vLLM as it is."""
_GATES = frozenset({"ungated", "gated", "gate", "inspects", "unconditional"})
_PREDICATES = VERBS | COSTS | PLACES | _GATES | {"selected", "choice", "fallback", "minimum"}
_DOERS = ("it", "kernel_noun", "hardware_noun", "model_noun", "can")
_ENDINGS: tuple[list[str], ...] = ([], ["kernel_noun"])
_NAMES = frozenset({*SLOTS - {"number"}, *DOMAINS, "setting"})
TELLING = _NAMES | _PREDICATES | {"yes", "no", "everywhere", "nowhere"}
"""A clause without any of these kinds says nothing."""


@dataclass(frozen=True)
class Surroundings:
    """What a sentence takes from its headings, its table and the sentences before it."""

    topic: Topic = field(default_factory=Topic)
    label: tuple[Token, ...] = ()
    """Words that it goes on from without repeating them, such as a cell's headers."""
    previous: Clause | None = None
    named_before: tuple[tuple[Named, ...], ...] = ()
    """The kernels that each earlier sentence of its paragraph names by class."""
    unsure: bool = False
    """Whether they set a circumstance that is not understood."""


@dataclass(frozen=True)
class Clause:
    tokens: tuple[Token, ...]
    topic: Topic
    start: int
    end: int
    excepted: Topic = field(default_factory=Topic)
    named_before: tuple[Named, ...] = ()
    """What "every other" leaves out."""
    unsure: bool = False
    outer_theme: str | None = None

    @cached_property
    def kinds(self) -> frozenset[str]:
        return kinds_of(self.tokens)

    @cached_property
    def words(self) -> frozenset[str]:
        """The kinds that whoever reads it must account for."""
        # "Doesn't run well" denies less than "doesn't run".
        manner = set() if self.negations else {"manner"}
        manner |= {"widened"} if "dequantized" in self.kinds else set()
        return self.kinds - LIGHT - _NAMES - {"it", "there", "these", "unflagged"} - manner

    @cached_property
    def subject(self) -> str | None:
        """The kind of name that it says something of."""
        governed = False
        for token in self.tokens:
            if token.kind in _PREDICATES - {"choice", "fallback"}:
                return None
            if token.kind == "these":
                return "kernel"
            if token.kind in (*_NAMES, "vllm") and not governed:
                return token.kind
            if token.kind in ("on", "with", "as") or token.text.lower() in ("for", "of"):
                governed = True
            elif token.kind in _NAMES:
                governed = False
        return None

    @property
    def theme(self) -> str | None:
        """Its subject, or the one that it takes over."""
        return self.subject or self.outer_theme

    @property
    def negations(self) -> int:
        return sum(token.kind in ("not", "no", "nowhere", "fails") for token in self.tokens)

    def quantifies(self, *kinds: str) -> bool:
        """Whether "every" or "no" stands before a token of these kinds."""
        said = [t for t in self.tokens if t.kind not in ("filler", "on", "number", "other")]
        return any(
            following.kind in kinds
            for word, following in pairwise(said)
            if word.kind == "every" or word.text.lower() in ("no", "none", "none of")
        )

    @property
    def is_partial_denial(self) -> bool:
        """As "not on every GPU" is. "Not on any" denies it of each."""
        return "not" in self.kinds and any(t.text.lower() != "any" for t in self.of_kind("every"))

    @property
    def only(self) -> str | None:
        """What "only" limits: `hardware`, `kernel`, or nothing that can be judged."""
        said = [t.kind for t in self.tokens if t.kind not in LIGHT - {"kernel_noun"}]
        if "only" not in said:
            return None
        at = said.index("only")
        before, after = said[:at], said[at + 1 :]
        if "kernel_noun" in after[:4] and "hardware" not in before[-1:] and after[0] not in VERBS:
            return "kernel"
        if after[:1] == ["hardware"] or (before[-1:] == ["hardware"] and after[:1] in _ENDINGS):
            return "hardware"
        if after[:1] == ["kernel"] or "hardware" not in after:
            return "kernel" if after[:1] == ["kernel"] else None
        # In "only gets Marlin" and "is only emulated" it means "merely".
        between = set(after[: after.index("hardware")])
        is_merely = between & {"kernel", "emulated", "weight_only", "dequantized"}
        return None if is_merely or ("format" in between and "native" not in after) else "hardware"

    def of_kind(self, *kinds: str) -> list[Token]:
        return [token for token in self.tokens if token.kind in kinds]


def _is_fact(phrases: Sequence[Phrase], at: int) -> bool:
    """A guess or a past tense reaches the whole sentence, but not back across "so" or ";"."""
    reach = at + 1
    while reach < len(phrases) and phrases[reach].joint not in ("so", "which", ";"):
        reach += 1
    before = {kind for phrase in phrases[:reach] for kind in phrase.kinds}
    after = {kind for phrase in phrases[reach:] for kind in phrase.kinds}
    # What follows a refuted saying puts it right.
    stops = [n for n in range(at + 1) if phrases[n].joint == ";"]
    own = {kind for phrase in phrases[stops[-1] if stops else 0 : reach] for kind in phrase.kinds}
    return not (before & NO_FACT - {"denial"} or "denial" in own or after & {"denial", "?"})


def _is_narration(tokens: Sequence[Token]) -> bool:
    """ "vLLM picked Marlin", as against "Marlin is picked"."""
    for at, token in enumerate(tokens):
        is_participle = token.text.lower().endswith("ed") and token.kind in _PREDICATES
        if is_participle and not kinds_of(tokens[:at]) & {"is", "selects", "runs", "has", ":"}:
            return any(t.kind in (*_NAMES, "vllm", "it") for t in tokens[:at])
    return False


def _is_advice(clause: Clause) -> bool:
    """ "On a B200, use Marlin" has a verb and nobody who does it."""
    verb = next((token for token in clause.tokens if token.kind in VERBS - {":"}), None)
    if verb is None or clause.theme or "setting" in clause.kinds:
        return False
    word = verb.text.lower().split()[0]
    before = clause.tokens[: clause.tokens.index(verb)]
    has_doer = any(
        t.kind in _DOERS or t.text.lower().startswith(("you", "we", "users")) for t in before
    )
    is_bare = not word.endswith(("s", "ing", "ed")) and word not in ("are", "be", "there", "expect")
    return is_bare and not has_doer


def _is_unresolved(clause: Clause, at: int, surroundings: Surroundings) -> bool:
    """Whether its subject is an "it" that stands for nothing we know."""
    pronouns = [token for token in clause.of_kind("it") if token.text.lower() in ("it", "they")]
    if not pronouns or clause.theme in ("kernel", "format", "hardware", "model"):
        return False
    return bool(at or surroundings.previous or not surroundings.topic.kernels)


def _split_exception(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    for at, token in enumerate(tokens):
        if token.kind == "except":
            named = content(tokens[at + 1 :])[:1]
            if named and named[0].kind in ("hardware", "kernel"):
                return [t for t in tokens if t not in (token, named[0])], named
    return tokens, []


def _completed(phrase: Phrase, previous: Clause) -> list[Token] | None:
    """A clause without a verb, such as "CUTLASS on B200", with the words that it leaves out."""
    own, tokens = phrase.kinds, phrase.tokens
    if phrase.joint == "instead":
        tokens = [Token("not", tokens[0].start, tokens[0].start, ""), *tokens]
    if own & (VERBS - {"does"}):
        return tokens
    turns = bool(kinds_of(tokens) & {"not", "only"}) or phrase.joint == "but"
    placed = bool(own & {"hardware", "format", "setting", "unflagged", *DOMAINS})
    if own & _PREDICATES - {"does"}:
        wanted = set(VERBS - {"fails", "requires"})
    elif placed or turns or "does" in own:
        wanted = set(_PREDICATES - (COSTS if "kernel" in own else set()))
        wanted -= PLACES if not placed else set()
    else:
        return None
    if previous.negations and not turns:
        if phrase.joint not in ("or", ":") and "does" not in own:
            return None
        wanted |= set() if "does" in own else {"not"}
    if "fails" in previous.kinds and turns:
        return None
    return [*tokens, *(token for token in previous.tokens if token.kind in wanted)]


def _taken_over(
    clause: Clause, phrase: Phrase, previous: Clause, in_sentence: bool
) -> Topic | None:
    """The topic, with what a pronoun or a gap takes from the clause before."""
    topic, own = clause.topic, phrase.kinds
    has_verb = bool(own & VERBS - {"does"})
    if in_sentence and "unknown" not in previous.kinds and phrase.joint != ";":
        is_placed = own & {"hardware", "format", "setting", "not", *DOMAINS}
        has_winner = previous.topic.kernels or (
            "native" in previous.kinds and not previous.negations
        )
        if has_winner and own & {"selects", "fallback"} and "kernel" in own and not is_placed:
            return None  # "Gets CUTLASS and falls back to Marlin" tells what comes next.
        about_kernel = previous.theme == "kernel" and clause.subject is None
        keeps_kernel = about_kernel or not (has_verb or own & _PREDICATES)
        if about_kernel and own & {"before", "after"} and "kernel" in own:
            relation = next(iter(previous.of_kind("before", "after")), None)
            behind = [
                t for t in previous.of_kind("kernel") if relation and t.start > relation.start
            ]
            subject = [k for k in previous.topic.kernels if k not in values_of(behind, "kernel")]
            topic = replace(topic, kernels=(*subject, *topic.kernels))
        topic = topic.filled(previous.topic, but=() if keeps_kernel else ["kernels"])
        is_plain = own & {"unflagged", "setting"}
        return topic if is_plain else topic.under(previous.topic.settings, surely=False)
    if "there" in own and len(previous.topic.hardware) == 1:
        topic = topic.filled(previous.topic.only("hardware"))
    if "it" in own and previous.theme in FIELD_OF:
        topic = topic.filled(previous.topic.only(FIELD_OF[previous.theme], "domains"))
    if "unknown" not in previous.kinds and (in_sentence or own & {"it", "there"}):
        topic = topic.filled(previous.topic, but=["kernels", "hardware"])
    return topic


def _referred(clause: Clause, surroundings: Surroundings) -> Topic:
    """ "The two" are those of the last sentence that names as many kernels."""
    for token in clause.of_kind("these"):
        wanted = {"two": 2, "three": 3, "four": 4}[token.text.split()[-1].lower()]
        for named in reversed(surroundings.named_before):
            if len(named) == wanted:
                return replace(clause.topic, kernels=(*named, *clause.topic.kernels))
    return clause.topic


def clauses_of(
    tokens: Sequence[Token], surroundings: Surroundings
) -> Iterator[tuple[Clause, bool]]:
    """Each clause, and whether it is put as a fact."""
    phrases, previous = phrases_of(tokens), surroundings.previous
    named_here = {FIELD_OF[t.kind] for t in tokens if t.kind in FIELD_OF}
    # A circumstance in a part that is not understood may limit the others.
    unsure = surroundings.unsure or any(t.kind in ("circumstance", "absent") for t in tokens)
    unsure |= any(
        "unknown" in p.kinds and p.kinds & {"only", "except", "without"}
        for p in phrases
        if p.joint == "but"
    )
    asides = kinds_of(tokens) - {kind for phrase in phrases for kind in phrase.kinds}
    earlier = tuple(named for sentence in surroundings.named_before for named in sentence)
    for at, phrase in enumerate(phrases):
        said: list[Token] | None = phrase.tokens
        if previous and (phrase.joint not in (";", "so", "which") or "does" in phrase.kinds):
            said = _completed(phrase, previous) if "unknown" not in previous.kinds else said
        label = [t for t in surroundings.label if not at or t.kind not in phrase.kinds | COSTS]
        own, excepted = _split_exception([*label, *(said or phrase.tokens)])
        start, end = phrase.tokens[0].start, max(token.end for token in phrase.tokens)
        topic = topic_of(own)
        clause = Clause(tuple(own), topic or Topic(), start, end, topic_of(excepted) or Topic())
        clause = replace(clause, topic=_referred(clause, surroundings))
        if topic and previous:
            topic = _taken_over(clause, phrase, previous, in_sentence=at > 0)
        elif topic:
            topic = clause.topic
        if phrase.kinds.isdisjoint(TELLING):
            said = None
        is_fact = bool(said and topic) and not phrase.doubtful and phrase.joint != "which"
        is_fact = is_fact and _is_fact(phrases, at) and not asides & NO_FACT
        is_fact = is_fact and (bool(label) or not _is_narration(phrase.tokens))
        kept = named_here if clause.subject is None else {*named_here, "kernels"}
        topic = (topic or clause.topic).filled(surroundings.topic, but=kept)
        topic = topic.within(surroundings.topic)
        if not phrase.kinds & {"setting", "unflagged"}:
            topic = topic.under(values_of(tokens, "setting"), surely=False)
        if "unflagged" not in phrase.kinds:
            topic = topic.under(surroundings.topic.settings)
        theme = previous.theme if previous and (at or "it" in phrase.kinds) else None
        previous = replace(
            clause, topic=topic, named_before=earlier, unsure=unsure, outer_theme=theme
        )
        earlier += values_of(phrase.tokens, "kernel")
        yield (
            previous,
            is_fact and not (_is_advice(previous) or _is_unresolved(previous, at, surroundings)),
        )
