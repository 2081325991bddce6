"""Statements that are written as code: a list, a constant's value, a floor, a gate's formula."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import partial

from kbtrack.selection import layout
from kbtrack.wiki.claims.shorthand import helpers_named
from kbtrack.wiki.claims.values import frozen, literal
from kbtrack.wiki.claims.writing import call
from kbtrack.wiki.prose.about_gates import platforms_of
from kbtrack.wiki.prose.clauses import NO_FACT
from kbtrack.wiki.prose.lexicon import Named
from kbtrack.wiki.prose.lists import written_lists
from kbtrack.wiki.prose.model import Fix, Span
from kbtrack.wiki.prose.readings import Proposal, Proposition, Reading, Setup
from kbtrack.wiki.prose.spans import Token, kinds_of, values_of
from kbtrack.wiki.prose.text import without_markup

_IS = r"(?: {0,12}(?:==?|:|->|→)|(?: +(?:is|are|equals|returns|gives|of|now|still)){1,3}) {0,3}"
_ENDS = r"(?![\w%]|\.\d| *[-+*/x×] *\d| +(?:times|or)\b)"
_FLOOR = re.compile(
    rf"(?:\b(\w+)(?:\.|'s +|:? +))?{layout.FLOOR_METHOD}(?:\(\))?{_IS}(-?\d{{1,4}}){_ENDS}"
)
_CONSTANT = re.compile(
    rf"(?:\b(?P<name>_?[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+){_IS}"
    r"|\b(?P<described>[a-z]{3,20} [a-z]{3,20}s)(?: are|:| of)? +(?=\[))"
    r"(?P<value>\[[^\[\]]{0,600}\](?!,? {0,3}(?:\+|(?:plus|minus|except|or)\b))"
    r"|\([^()]{0,600}\)|\{[^{}]{0,600}\}"
    rf"|(?:-?\d{{1,15}}|True|False|None|(?:torch|scalar_types)\.\w+){_ENDS})"
)
_ITEM = re.compile(r"-?\d{1,15}|[A-Za-z_][\w.]*|'[^']*'|\"[^\"]*\"")
_SET_BY_USER = re.compile(r"(?i)\b(?:set|export|pass|with|try|change|edit)\w* +\Z")
_GATE_METHOD = re.compile(r"(?:is_supported|can_implement)(?:\(\w*\))?")


def _floors(setup: Setup, text: str, tokens: Sequence[Token]) -> Iterator[Proposal]:
    for match in _FLOOR.finditer(text) if layout.FLOOR_METHOD in text else ():
        named = setup.lexicon.kernel(match[1] or "")
        classes = setup.lexicon.members(named, "linear") if named else []
        owners = classes or ([match[1]] if match[1] and f"{match[1]}." in match[0] else [])
        lookups = {owner: call("min_capability", owner) for owner in owners}
        if len(lookups) > 1:
            lookups = {k: x for k, x in lookups.items() if setup.value(x) is not None}
        readings = [Reading(f"{x} == {match[2]}", (("kernel", k),)) for k, x in lookups.items()]
        if readings:
            fix = partial(_value_fix, setup, list(lookups.values()), match.span(2), match[2])
            yield Proposal(*match.span(), (Proposition(tuple(readings), fix),))


def _value_fix(setup: Setup, lookups: list[str], span: Span, written: str) -> Fix | None:
    """The value, with the writer's brackets, spacing and length of names."""
    values = {literal(frozen(setup.value(lookup))) for lookup in lookups}
    value = re.sub(r'"((?:torch|scalar_types)\.\w+)"', r"\1", values.pop())
    if values or (written[0] in "[({") != (value[0] == "["):
        return None
    value = value if "." in written else re.sub(r"\b(?:torch|scalar_types)\.", "", value)
    if value[0] == "[":
        tight = "," in written and ", " not in written
        value = f"{written[0]}{value[1:-1].replace(', ', ',' if tight else ', ')}{written[-1]}"
    return Fix(*span, value)


def _as_claimed(written: str, actual: object) -> str | None:
    """A value as a claim spells it. A type's name gets the module that the writer left out."""
    is_list = written[0] in "[({"
    parts = [p.strip() for p in (written[1:-1] if is_list else written).split(",") if p.strip()]
    if not all(map(_ITEM.fullmatch, parts)) or isinstance(actual, dict):
        return None
    known = [x for x in (actual if isinstance(actual, list) else [actual]) if isinstance(x, str)]
    values = []
    for part in parts:
        try:
            values.append(ast.literal_eval(part))
        except (ValueError, SyntaxError):
            values.append(next((x for x in known if x.endswith(f".{part}")), part))
    if not is_list:
        return literal(values[0])
    return literal(frozenset(values) if written[0] == "{" else tuple(values))


def _constants(setup: Setup, text: str, tokens: Sequence[Token]) -> Iterator[Proposal]:
    lexicon = setup.lexicon
    for match in _CONSTANT.finditer(text):
        name, written = match["name"], match["value"]
        if name in lexicon.registries or _SET_BY_USER.search(text[: match.start()][-12:]):
            continue
        classes = [k for named in values_of(tokens, "kernel") for k in lexicon.members(named)]
        used = {n for k in classes for gate in lexicon.kernels[k].gates for n in gate.uses}
        ending = f".{name}" if name else match["described"].upper().replace(" ", "_")
        names = [
            n for n, d in lexicon.definitions.items() if n.endswith(ending) and d.kind == "constant"
        ]
        names = [n for n in names if n in used] or (names if name else [])
        # An untracked name with a number may be a setting of the writer's, or another project's.
        names = names or (
            [name] if name and written[0] == "[" and not name.startswith("VLLM") else []
        )
        lookups = [
            call(
                "constant",
                name
                if len(names) == 1 and name and setup.value(call("constant", name)) is not None
                else n,
            )
            for n in names
        ]
        values = {lookup: setup.value(lookup) for lookup in lookups}
        claimed = {x: _as_claimed(written, v) for x, v in values.items() if v is not None}
        readings = tuple(
            Reading(f"{x} == {v}", (("constant", x),)) for x, v in claimed.items() if v
        )
        if readings:
            fix = partial(_value_fix, setup, list(claimed), match.span("value"), written)
            unsure = len(readings) > 1 or not name
            yield Proposal(*match.span(), (Proposition(readings, fix),), unsure)


def _is_helper(setup: Setup, token: Token) -> bool:
    name, _, arguments = token.text.partition("(")
    name = name.rpartition(".")[2]
    return (
        token.kind == "call"
        and not _GATE_METHOD.fullmatch(name)
        and re.fullmatch(r"[\d, ()]*", arguments) is not None
        and bool(helpers_named(setup.lexicon.snapshot, name))
    )


def _formula(setup: Setup, tokens: Sequence[Token], at: int) -> tuple[str, int]:
    """The condition that `a() and b() or c()` is, and the index of the token after it."""
    parts: list[str] = []
    joint, end = "", at
    while at < len(tokens) and _is_helper(setup, tokens[at]):
        parts += [joint, tokens[at].text]
        end = at = at + 1
        while at < len(tokens) and (
            tokens[at].kind in ("and", "or") or tokens[at].text in (",", "+")
        ):
            at += 1
        joint = "or" if "or" in kinds_of(tokens[end:at]) else "and"
        if at == end:
            break
    return " ".join(parts).strip(), end


def _subjects(tokens: Sequence[Token], verb: int) -> list[Token]:
    """The kernels that stand right before a verb, or the only one if a gate method does."""
    run: list[Token] = []
    depth = 0
    for token in reversed(tokens[:verb]):
        depth += (token.kind == ")") - (token.kind == "(")
        if depth or token.kind in ("(", "filler", "kernel_noun", "every", "it", "is"):
            continue
        if _GATE_METHOD.fullmatch(token.text) and not run:
            named = [t for t in tokens[:verb] if t.kind == "kernel"]
            return named if len(named) == 1 else []
        if token.kind == "kernel":
            run.insert(0, token)
        elif not (run and token.kind in (",", "and")):
            break
    return run


def _requirement(setup: Setup, kernel: str, condition: str) -> list[Reading]:
    listed = platforms_of(setup.lexicon, kernel)
    is_wider = listed and not set(setup.lexicon.kernels[kernel].passes_on) <= set(listed)
    scopes = [{"platform": platform} for platform in listed] if is_wider else [{}]
    claim = " and ".join(call("requires", kernel, condition, keywords=scope) for scope in scopes)
    readings = [Reading(claim, (("kernel", kernel),))]
    # A gate of 80 still implies 75, but whoever wrote 75 meant the floor.
    for floor in re.findall(r"capability\((\d\d\d?)\)", condition)[:1]:
        lowest = call("accepts", kernel, f"sm{floor}")
        readings.append(Reading(f"{claim} and {lowest}", (("kernel", kernel),)))
    return readings


def _requirements(setup: Setup, text: str, tokens: Sequence[Token]) -> Iterator[Proposal]:
    lexicon = setup.lexicon
    for at, verb in enumerate(tokens):
        if verb.kind != "requires":
            continue
        first = at + 1 + (kinds_of(tokens[at + 1 : at + 2]) <= {"only", "it"})
        condition, end = _formula(setup, tokens, first)
        subjects = _subjects(tokens, at) if condition else []
        named: tuple[Named, ...] = values_of(subjects, "kernel")
        meant = [lexicon.members(name, name.domain or "linear") for name in named]
        each = [
            own
            for name, classes in zip(named, meant, strict=True)
            for own in ([[k] for k in classes] if name.is_glob else [classes])
        ]
        if not each or not all(each):
            continue
        propositions = tuple(
            Proposition(tuple(r for k in classes for r in _requirement(setup, k, condition)))
            for classes in each
        )
        following = tokens[end : end + 1]
        is_limited = any(
            t.kind in ("on", "or", "as", "guess") or t.text == "for" for t in following
        )
        is_limited |= bool(kinds_of(tokens[: tokens.index(subjects[0])]) & {"on", "with"})
        # "Gates on" may mean any dependence.
        unsure = is_limited or verb.text.lower().endswith((" on", " by"))
        yield Proposal(subjects[0].start, tokens[end - 1].end, propositions, unsure)


def _definitions(setup: Setup, text: str, tokens: Sequence[Token]) -> Iterator[Proposal]:
    """`a()/b() = c() and d()`."""
    for at, sign in enumerate(tokens):
        if sign.text not in ("=", "==") or not at or not _is_helper(setup, tokens[at - 1]):
            continue
        formula, end = _formula(setup, tokens, at + 1)
        helpers, back = [tokens[at - 1]], at - 2
        while back > 0 and tokens[back].text == "/" and _is_helper(setup, tokens[back - 1]):
            helpers.insert(0, tokens[back - 1])
            back -= 2
        following = [token.kind for token in tokens[end : end + 2]]
        is_whole = following[:1] in ([], [";"], [")"]) or following == [",", "so"]
        if formula and is_whole:
            claims = [call("equivalent", helper.text, formula) for helper in helpers]
            propositions = tuple(Proposition((Reading(claim),)) for claim in claims)
            yield Proposal(helpers[0].start, tokens[end - 1].end, propositions)


def _is_asserted(tokens: Sequence[Token], proposal: Proposal) -> bool:
    before = [token for token in tokens if token.start < proposal.end]
    stops = [at for at, token in enumerate(before) if token.kind in (";", "but", "so")]
    own = kinds_of(before[stops[-1] if stops else 0 :])
    quoted = any(t.kind == "quotation" and t.start <= proposal.start < t.end for t in tokens)
    anywhere = kinds_of(tokens) & {"denial", "?", "version"}
    return not (kinds_of(before) & NO_FACT or anywhere or "not" in own or quoted)


def may_have_notation(setup: Setup, raw: str, tokens: Sequence[Token]) -> bool:
    """Unlike `propose`, it looks up no value."""
    kinds = kinds_of(tokens)
    if "brackets" in kinds and kinds & {"registry", "format"}:
        return True
    if any(token.kind == "call" and _is_helper(setup, token) for token in tokens):
        return True
    text = without_markup(raw)[0] if "_" in raw or "[" in raw else ""
    return layout.FLOOR_METHOD in text or any(
        match["value"][0] == "[" or match["name"] in setup.lexicon.constants
        for match in _CONSTANT.finditer(text)
    )


def propose(setup: Setup, raw: str, tokens: Sequence[Token]) -> list[Proposal]:
    text = without_markup(raw)[0]
    proposals = [*written_lists(setup, raw, tokens)]
    for read in (_floors, _constants, _requirements, _definitions):
        proposals += read(setup, text, tokens)
    return [proposal for proposal in proposals if _is_asserted(tokens, proposal)]
