"""Clauses on what a format gets on some hardware: which kernel, at what cost, or nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from kbtrack.selection.records import LINEAR
from kbtrack.snapshot.names import short_kernel
from kbtrack.wiki.claims.writing import call
from kbtrack.wiki.prose import hardware
from kbtrack.wiki.prose.cases import Case, cases_of, groups_of, refuses_to_load
from kbtrack.wiki.prose.clauses import Clause
from kbtrack.wiki.prose.lexicon import Lexicon, Named, fold
from kbtrack.wiki.prose.phrases import COSTS
from kbtrack.wiki.prose.readings import Proposal, Proposition, Setup, among
from kbtrack.wiki.prose.words import vocabulary

_WORKS = frozenset({"runs", "supports", "accepts", "loads", "fails", "yes", "no", "has"})
_GETS = frozenset({"selects", "selected", "choice", "fallback", "prefers", "is", ":"})
_HABIT = frozenset({"does", "not", "runs", "loads"})
_POSSIBLE = frozenset({"can", "supports", "accepts", "fallback", "yes"})
_ACCOUNTED = (
    _WORKS
    | _GETS
    | COSTS
    | {"does", "not", "can", "only", "every", "everywhere", "nowhere", "requires", "minimum"}
)
Test = Callable[[Case, bool], list[str]]
"""The claims that say something of a case, or that deny it."""


def _kernel_names(lexicon: Lexicon, named: Named, case: Case, narrowly: bool) -> list[str]:
    """The classes that a name can mean for one scheme."""
    classes = lexicon.members(named, case.domain)
    if case.domain == LINEAR and named.words:
        serving = lexicon.serving(classes, [case.scheme])
        if not serving and len(named.words) > 1:  # A format's only FlashInfer kernel is so named.
            library = lexicon.members(Named("", words=named.words[:1]), LINEAR)
            plain = [k for k in library if fold(short_kernel(k)) == named.words[0]]
            serving = lexicon.serving(plain, [case.scheme])
        classes = serving or classes[:1]
    if narrowly:  # Whoever denies CUTLASS may not count FlashInfer's.
        classes = [k for k in classes if fold(k).startswith("".join(named.words))] or classes
    return classes


def _gets(lexicon: Lexicon, kernels: Sequence[Named], case: Case, negated: bool) -> list[str]:
    backends = [name for named in kernels for name in lexicon.backends(named, case.domain)]
    if backends and negated:
        start = tuple("".join(named.words) for named in kernels)
        backends = [name for name in backends if fold(name).startswith(start)] or backends
    if backends:
        return [among(case.call("backend"), list(dict.fromkeys(backends)), negated)]
    classes = [name for named in kernels for name in _kernel_names(lexicon, named, case, negated)]
    return [among(case.call("selects"), list(dict.fromkeys(classes)), negated)] if classes else []


def _selection(lexicon: Lexicon, clause: Clause, case: Case, negated: bool) -> list[str]:
    kernels, words = clause.topic.kernels, clause.words
    claims = _gets(lexicon, kernels, case, negated)
    if claims and "runs" in words and not negated and _is_stopped(lexicon, case):
        claims = [f"{claims[0]} and {case.call('runs')}"]
    # A fallback, or a kernel that can run, need not be the one that wins.
    is_possible = words & _POSSIBLE and "choice" not in words
    if not negated and (is_possible or (clause.subject == "kernel" and "runs" in words)):
        classes = [k for named in kernels for k in _kernel_names(lexicon, named, case, False)]
        serving = lexicon.serving(classes, [case.scheme]) if case.domain == LINEAR else []
        claims += [call("accepts", kernel, case.name) for kernel in serving]
        if case.domain != LINEAR and claims:
            claims += [
                f'"{k}" in {case.call("tried")} and {call("accepts", k, case.name)}'
                for k in classes
            ]
    return claims


def _is_stopped(lexicon: Lexicon, case: Case) -> bool:
    """Whether something besides the selector keeps it from running."""
    return refuses_to_load(lexicon, case) or _has_hazard(lexicon, case.scheme, case)


def _has_hazard(lexicon: Lexicon, scheme: str, case: Case) -> bool:
    answer = lexicon.snapshot.outcomes.get((scheme, case.device.name, "default"))
    return bool(answer and answer.hazards)


def _cost(lexicon: Lexicon, kind: str, case: Case, negated: bool) -> list[str]:
    if case.domain == "attention":
        return []
    costs = ["weight-only", "emulated"] if kind == "dequantized" else [kind.replace("_", "-")]
    if lexicon.catalog.scheme[case.scheme].compute is None and kind != "emulated":
        # A weight-only scheme runs as it asks, and people call that either.
        if negated and kind == "native":
            return []
        costs = list(dict.fromkeys(["native", "weight-only", *costs]))
    claim = among(case.call("cost"), costs, negated)
    if refuses_to_load(lexicon, case):
        return [
            f"not {case.call('loads')} or {claim}"
            if negated
            else f"{case.call('loads')} and {claim}"
        ]
    return [claim]


def _works(lexicon: Lexicon, clause: Clause, case: Case, negated: bool) -> list[str]:
    words, runs = clause.words, case.call("runs")
    if negated:
        # "Doesn't support FP4" is often said of hardware that only lacks the arithmetic.
        loosely = not words & {"runs", "loads", "fails"} or any(
            token.text.lower() == "unsupported" for token in clause.tokens
        )
        return [f"not {runs}", *(_cost(lexicon, "native", case, True) if loosely else ())]
    if "loads" in words and "runs" not in words and not refuses_to_load(lexicon, case):
        return [f"{case.call('selects')} is not None"]
    return [runs]


def _tests(lexicon: Lexicon, clause: Clause) -> list[Test]:
    words, topic = clause.words, clause.topic
    costs = sorted(words & COSTS)
    has_format = bool(topic.formats or topic.models or topic.domains)
    tests: list[Test] = []
    if topic.kernels:
        says_so = (
            words & _GETS - {"is", ":"}
            or (has_format and words & (_WORKS | {"is", ":"}))
            or (words & {"is", ":", "runs"} and clause.subject != "kernel")
            or ("is" in words and "kernel_noun" in clause.kinds and not clause.only)
        )
        if not says_so or words & {"requires", "minimum"}:
            return []
        tests.append(partial(_selection, lexicon, clause))
    if not topic.formats and not any(model.format for model in topic.models):
        costs = []
        if not topic.kernels and not clause.kinds & {"setting", "attention"}:
            return []
    tests += [partial(_cost, lexicon, kind) for kind in costs]
    if not tests and not words & COSTS:
        has_none = clause.negations and "kernel_noun" in clause.kinds
        if words & {"requires", "minimum"} or has_none or words & _WORKS - {"has"}:
            tests.append(partial(_works, lexicon, clause))
    return tests


def _is_about_silicon(lexicon: Lexicon, clause: Clause, case: Case) -> bool:
    """ "An MI355X supports FP4" is true of the chip, whatever vLLM makes of it."""
    from kbtrack.selection.costs import has_compute

    compute = lexicon.catalog.scheme[case.scheme].compute
    speaks_so = clause.words & {"supports", "has"} and not clause.kinds & {"vllm", "kernel"}
    return bool(speaks_so and compute and has_compute(case.device, compute))


def _fair(lexicon: Lexicon, clause: Clause, cases: list[Case]) -> list[Case]:
    topic, schemes = clause.topic, lexicon.catalog.scheme
    exact = [name for named in topic.kernels for name in named.classes]
    if exact and not (topic.formats or topic.models):
        cases = [c for c in cases if c.domain != LINEAR or lexicon.serving(exact, [c.scheme])]
    if clause.words & COSTS and any(schemes[case.scheme].compute for case in cases):
        # What a format costs is asked of its scheme that has something to lose.
        cases = [case for case in cases if schemes[case.scheme].compute]
    if not topic.kernels:  # Experts don't run in a model whose linear layers can't.
        cases = [
            case
            for case in cases
            if case.usual or not _has_hazard(lexicon, case.scheme.rpartition(":")[2], case)
        ]
    return cases


def _propositions(
    lexicon: Lexicon,
    clause: Clause,
    groups: Sequence[hardware.Group],
    tests: list[Test],
    negated: bool,
) -> Iterator[Proposition | None]:
    """None stands for a part that can't be put as a claim."""
    topic = clause.topic
    is_specific = bool(topic.formats or topic.models or "attention" in topic.domains)
    for cases, test in product(cases_of(lexicon, topic, groups, others=not negated), tests):
        fair = _fair(lexicon, clause, cases)
        readings = tuple(case.reading(claim) for case in fair for claim in test(case, negated))
        if not (negated and topic.kernels and not is_specific):
            yield Proposition(readings, stale_if_one_lost=is_specific) if readings else None
        elif readings and all(n.is_exact or len(lexicon.members(n)) == 1 for n in topic.kernels):
            # "Machete is not used on an A100" denies it of every format that it takes.
            yield from (Proposition((reading,)) for reading in readings)
        else:
            yield None


def propose(setup: Setup, clause: Clause) -> Proposal | None:
    lexicon, words = setup.lexicon, clause.words
    groups = groups_of(lexicon, clause, served=bool(clause.topic.kernels or words & COSTS))
    if not groups or not words <= _ACCOUNTED or clause.negations > 1 or clause.excepted.kernels:
        return None
    if len(clause.of_kind("kernel")) > 1 and not _name_one_kernel(lexicon, clause):
        return None
    tests, negated = _tests(lexicon, clause), clause.negations == 1
    is_limit = bool(words & {"requires", "minimum"})
    if not tests or (negated and len(tests) > 1) or clause.is_partial_denial:
        return None
    if clause.only == "kernel" and words & _POSSIBLE:
        return None
    if negated and (clause.only == "hardware" or is_limit):
        return None
    if is_limit and not any(group.extent != "platform" for group in groups):
        return None
    parts = list(_propositions(lexicon, clause, groups, tests, negated))
    if (clause.only == "hardware" or is_limit) and (len(tests) == 1):
        ruled_out = hardware.outside(
            lexicon.catalog, groups, older_only=is_limit and not clause.only
        )
        parts += _propositions(lexicon, clause, ruled_out, tests, True)
    if not parts or None in parts:
        return None
    cases = (case for own in cases_of(lexicon, clause.topic, groups, False) for case in own)
    unsure = not negated and any(_is_about_silicon(lexicon, clause, case) for case in cases)
    # "Our A100s don't run FP8" may tell what they are used for.
    is_ours = any(token.text.lower() in ("our", "my") for token in clause.tokens)
    unsure = unsure or (negated and is_ours and not clause.topic.kernels and words <= _HABIT)
    unsure = unsure or (bool(clause.topic.kernels) and is_about_library(clause))
    # "The only kernel" and "only FP8" also deny something of the others. "Only emulated" doesn't.
    is_merely = clause.only is None and words & COSTS - {"native"}
    is_whole = "only" not in words or clause.only == "hardware" or bool(is_merely)
    return Proposal(clause.start, clause.end, tuple(filter(None, parts)), unsure, is_whole)


def _name_one_kernel(lexicon: Lexicon, clause: Clause) -> bool:
    """As "Marlin (MarlinNvFp4LinearKernel)" and "FlashInfer's NVFP4 CUTLASS kernel" do."""
    members = [set(lexicon.members(t.values[0])) for t in clause.of_kind("kernel")]
    return bool(set.intersection(*members))


def is_about_library(clause: Clause) -> bool:
    """ "CUTLASS supports Volta" may be true of the library, whatever vLLM's kernels ask for."""
    is_library = all(
        len(n.words) == 1 and n.words[0] in vocabulary().libraries for n in clause.topic.kernels
    )
    is_ours = (
        clause.kinds & {"kernel_noun", "vllm", "selects", "selected", "choice"}
        or clause.topic.domains
    )
    return is_library and clause.subject == "kernel" and not is_ours and ":" not in clause.kinds
