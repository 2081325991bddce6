"""Cuts a sentence's tokens where one clause ends and the next begins, and joins its lists."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kbtrack.wiki.prose.hardware import members_of
from kbtrack.wiki.prose.spans import SLOTS, Token, content, kinds_of, values_of

VERBS = frozenset(
    {"is", "has", "does", "selects", "runs", "supports", "accepts", "loads", "fails", "requires"}
    | {"sits", "prefers", "tried", "opens", "inspects", "unconditional", "listed", ":"}
)
COSTS = frozenset({"native", "weight_only", "emulated", "dequantized"})
PLACES = frozenset({"first", "last", "last_resort", "ordinal", "before", "after", "index"})
_JOINTS = frozenset({",", "and", "or", "but", "instead"})
_RESTRICTS = frozenset({"circumstance", "setting", "except", "only", "not", "without", "with"})


@dataclass
class Phrase:
    """The tokens of what may be a clause."""

    joint: str
    """How it follows the one before: by a kind of `_JOINTS`, or by `;`, `:`, `so` or `which`."""
    tokens: list[Token] = field(default_factory=list)
    doubtful: set[str] = field(default_factory=set)
    """The kinds of name of which one may belong to it or to its neighbour."""

    @property
    def kinds(self) -> frozenset[str]:
        return kinds_of(self.tokens)


def _is_hardware(tokens: Sequence[Token]) -> bool:
    kinds = kinds_of(content(tokens))
    return "hardware" in kinds and kinds <= {"hardware", "examples", *_JOINTS}


def _without_asides(tokens: Sequence[Token]) -> list[Token]:
    """Brackets that only name something are read in place, and other asides are skipped."""
    done: list[Token] = []
    opened: list[int] = []
    dash: int | None = None
    for token in tokens:
        if token.kind == "(":
            opened.append(len(done))
        elif token.kind == ")" and opened:
            start = opened.pop()
            done[start:] = _aside(done, start)
        elif token.kind == ";" and dash is not None and _is_hardware(done[dash + 1 :]):
            done[dash] = done[dash].called("examples")
            dash = None
        elif token.kind != ")":
            dash = len(done) if token.kind == ";" and token.text not in ";|" else dash
            done.append(token)
    return done


def _aside(tokens: list[Token], start: int) -> list[Token]:
    inside = tokens[start:]
    kinds = kinds_of(inside)
    if _is_hardware(inside) and inside[0].kind not in _JOINTS:
        named = [token for token in inside if token.kind == "hardware"]
        example = named[0].through(named[-1], *values_of(named, "hardware"))
        before = tokens[:start]
        if _narrowed(before, example):
            tokens[:start] = before
            return []
        return [Token("examples", example.start, example.start, ""), example]
    if not kinds & {"unknown", "quotation", "call", "brackets", ";", "so", *VERBS}:
        return inside
    restricts = kinds & _RESTRICTS or (kinds & {"hardware", "format"} and not kinds & VERBS)
    return [inside[0].called("unknown")] if restricts else []


def _narrowed(tokens: list[Token], example: Token) -> bool:
    """Puts an example of the hardware named last in its place, if it is one."""
    last = content(tokens)[-1:]
    if not last or last[0].kind != "hardware":
        return False
    ours, theirs = (set(members_of(token.values)) for token in (last[0], example))
    if ours & theirs:
        values = last[0].values if ours <= theirs else example.values
        tokens[tokens.index(last[0])] = last[0].through(example, *values)
    return bool(ours & theirs)


def _with_examples(tokens: list[Token]) -> list[Token]:
    """Of "GPUs without FP4, such as the A100", the example is what can be judged."""
    done: list[Token] = []
    for at, token in enumerate(tokens):
        named = kinds_of(content(tokens[at + 1 : at + 5])[:1])
        if token.kind == "examples" and named == {"hardware"}:
            if done and done[-1].kind == ",":
                done.pop()
            for back in range(max(0, len(done) - 10), len(done) - 1):
                opens = done[back + 1].text.lower() in ("that", "which", "with", "without")
                if done[back].kind == "hardware_noun" and opens:
                    del done[back + 1 :]
                    break
        elif token.kind == "but" and named <= SLOTS and _after_every(done):
            done.append(token.called("except"))
        else:
            done.append(token)
    return done


def _after_every(tokens: Sequence[Token]) -> bool:
    last = [t.kind for t in content(tokens) if t.kind not in ("hardware", "format")][-1:]
    return last in (["every"], ["everywhere"]) and tokens[-1].kind != ","


def _segments(tokens: Sequence[Token]) -> Iterator[Phrase]:
    """The runs of tokens between commas, conjunctions and stops."""
    current, has_verb = Phrase(";"), False
    for token in tokens:
        kind = token.kind
        has_verb |= kind in VERBS - {":"}
        if kind == ":" or (kind == ";" and token.text not in ";|"):
            said = content(current.tokens)
            is_answered = ":" in current.kinds and "kernel" in current.kinds
            is_label = not (has_verb or is_answered or current.kinds & {"unknown", *COSTS})
            if said and (is_label or said[-1].kind in VERBS - {"does"}):
                current.tokens.append(token.called(":"))
                continue
        has_verb &= kind not in (";", ":")
        if kind not in (*_JOINTS, ";", ":", "so", "which"):
            current.tokens.append(token)
        elif content(current.tokens) or current.kinds & {"kernel_noun"}:
            yield current
            current = Phrase(kind)
        elif current.joint in (",", "and") and kind != ",":
            current.joint = ", and" if (current.joint, kind) == (",", "and") else kind
    if content(current.tokens):
        yield current


def _continues_list(current: Phrase, segment: Phrase) -> Token | None:
    """The last name of a clause, if the segment's first is the next entry of its list."""
    last, first = content(current.tokens)[-1:], content(segment.tokens)[:1]
    alike = last and first and last[0].kind == first[0].kind and last[0].kind in SLOTS
    return last[0] if alike and segment.joint in (",", ", and", "and", "or") else None


def _is_new_clause(current: Phrase, segment: Phrase) -> bool:
    if segment.joint in (";", ":", "so", "which", "but", "instead"):
        return True
    said = content(segment.tokens)
    if said and said[0].kind == "except":
        return False
    if current.kinds & VERBS and said and said[0].kind == "unknown":
        # Most likely a verb, as in "and loses the saving" or ", leaving nothing to gain".
        ending = "ing" if segment.joint == "," else "s"
        if (
            said[0] is segment.tokens[0]
            and said[0].text.endswith(ending)
            and len(segment.tokens) > 1
        ):
            return True
    listed = _continues_list(current, segment)
    ours, theirs = current.kinds, kinds_of(said[1:] if listed else said)
    shared = any(ours & kinds and theirs & kinds for kinds in (VERBS, COSTS, PLACES))
    turns = bool(theirs & {"not", "only"}) and bool(ours & VERBS)
    return shared or turns or bool(ours & theirs & {"hardware", "format", "kernel", "setting"})


def phrases_of(tokens: Sequence[Token]) -> list[Phrase]:
    phrases: list[Phrase] = []
    loose: Token | None = None  # A list's last entry, which may begin the next clause instead.
    for segment in _segments(_with_examples(_without_asides(tokens))):
        if segment.tokens[0].kind == "unlike" and not segment.kinds & VERBS:
            continue  # What it is compared with is not what it is about.
        if not phrases or _is_new_clause(phrases[-1], segment):
            if loose and segment.joint in (",", "and") and _may_take(segment, loose):
                phrases[-1].doubtful.add(loose.kind)
                segment.doubtful.add(loose.kind)
            phrases.append(segment)
            loose = None
            continue
        current, said = phrases[-1], content(segment.tokens)
        if last := _continues_list(current, segment):
            current.tokens[current.tokens.index(last)] = last.through(
                said[0], *last.values, *said[0].values
            )
            segment.tokens.remove(said[0])
        is_loose = last and len(said) == 1 and current.kinds & VERBS
        loose = said[0] if is_loose and (loose or segment.joint == ", and") else None
        current.tokens += segment.tokens
    return phrases


def _may_take(segment: Phrase, name: Token) -> bool:
    return name.kind not in segment.kinds or content(segment.tokens)[0].kind == name.kind
