"""The functions that ask a selector: `selects`, `backend`, `tried`, `cost`, `runs` and `loads`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from kbtrack.selection.records import LINEAR, Answer, Unknown
from kbtrack.snapshot.model import Admission
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.wiki.claims.memory import recall
from kbtrack.wiki.claims.names import CANNOT_RUN, Names
from kbtrack.wiki.claims.results import Mistyped, NoValue, Undecided
from kbtrack.wiki.claims.schemes import schemes_named
from kbtrack.wiki.claims.values import Fact, Name, Value, literal, shown
from kbtrack.workspace.questions import Request
from kbtrack.workspace.revision import Revision

T = TypeVar("T")
FUNCTIONS = ("selects", "backend", "tried", "cost", "runs", "loads")
_OF_A_CELL = {"scheme", "hardware", "software", "loader"}
_COSTS = {"fp8-activations": "runs FP8 activations", "unclassified": "has no known cost"}


def places(unknowns: Iterable[Unknown]) -> str:
    return listing([f"{u.expression} ({u.file}:{u.line})" for u in unknowns], 2)


def is_recorded(revision: Revision, given: Mapping[str, Value]) -> bool:
    """Whether a snapshot has the answer."""
    if not (isinstance(given["hardware"], str) and given.keys() <= _OF_A_CELL):
        return False
    try:
        return revision.hardware(given["hardware"]).name in revision.catalog.hardware
    except InputError:
        return False


def _hazards(answer: Answer) -> str:
    return "; ".join(f"{h.message.rstrip('.')} ({h.evidence.rstrip('.')})" for h in answer.hazards)


class _Loaders(msgspec.Struct, frozen=True):
    admission: Admission
    rerouted: dict[str, tuple[str, Answer]]
    """For each loader that runs the checkpoint as another scheme: that one, and its answer."""


class _Outcome:
    """One question for a selector. The loaders take a snapshot, so they are asked about last."""

    def __init__(self, revision: Revision, given: Mapping[str, Value]) -> None:
        self._revision, self._given, self._loader = revision, given, given.get("loader")
        self.scheme = revision.catalog.scheme[given["scheme"]]
        try:
            self._request = msgspec.convert(given, Request)
        except msgspec.ValidationError as error:
            usage = 'Write shape=(N, K), tp=2, with_packages=["NAME"] and env={"NAME": "1"}'
            raise Mistyped(f"{usage}: {error}.") from None
        if self.scheme.domain == LINEAR and self._request.tp != 1:
            raise Mistyped("A linear scheme takes no tp; give one rank's layer as shape=(N, K).")
        rest = [f"{k}={literal(v)}" for k, v in given.items() if k not in ("scheme", "hardware")]
        self.subject = f"{self.scheme.title} on {given['hardware']}"
        self.subject += f" with {listing(rest)}" if rest else ""

    def _kept(self, work: Callable[[], T], kind: type[T]) -> T:
        if is_recorded(self._revision, self._given):
            return work()
        hardware = self._revision.hardware(self._request.hardware)
        return recall(self._revision, (kind.__name__, hardware, repr(self._request)), work, kind)

    @cached_property
    def loaders(self) -> _Loaders:
        def work() -> _Loaders:
            selection = self._revision.select(self._request)
            rerouted = {r.loader: (r.scheme, answer) for r, answer in selection.rerouted.items()}
            return _Loaders(selection.admission, rerouted)

        return self._kept(work, _Loaders)

    @cached_property
    def answer(self) -> Answer:
        if not self._loader or self._loader not in self.loaders.rerouted:
            return self._kept(lambda: self._revision.answer(self._request), Answer)
        target, answer = self.loaders.rerouted[self._loader]
        is_weight_only = not self._revision.catalog.scheme[target].compute
        if answer.cost and answer.cost.kind == "native" and is_weight_only:
            # It runs as the loader asks, but not as the checkpoint does.
            return replace(answer, cost=replace(answer.cost, kind="weight-only"))
        return answer

    @cached_property
    def admitted(self) -> bool | None:
        admission = self.loaders.admission
        if not self._loader or not admission.loaders:
            return admission.admitted
        verdicts = {admits for each, admits in admission.loaders if each.name == self._loader}
        if not verdicts:
            raise Undecided(f"{self._loader} is not known to load {self.scheme.name}.")
        if True in verdicts or self._loader in self.loaders.rerouted:
            return True
        return None if None in verdicts else False

    def known(self) -> Answer:
        """The answer, if it names a kernel or refuses."""
        answer, domain = self.answer, self.scheme.domain
        if answer.status == "unknown":
            winners = f"; it may be {listing(answer.possible, 4, 'or')}" * bool(answer.possible)
            cause = places(answer.unknowns)
            raise Undecided(f"The kernel for {self.subject} rests on {cause}{winners}.")
        if answer.status in ("crashes", "inexpressible"):
            if domain not in self._revision.part(domain).domains:
                raise Undecided(f"kbtrack does not cover {domain} in vLLM {self._revision.name}.")
            verb = "crashes" if answer.status == "crashes" else "can't be asked"
            error = " ".join((answer.error or "").split())[:300]
            raise NoValue(f"The selector {verb} for {self.subject}: {error}")
        return answer

    def detail(self, about_winner: str) -> str:
        answer, rerouted = self.answer, {} if self._loader else self.loaders.rerouted
        asides = [
            f"a {name} checkpoint is loaded as {target} there, and gets {other.kernel or 'nothing'}"
            for name, (target, other) in rerouted.items()
            if other.kernel != answer.kernel
        ]
        notes = [
            about_winner if answer.kernel else "the selector refuses",
            f"it can't run there: {_hazards(answer)}" if answer.hazards else "",
            f"it depends on the loader: {listing(asides)}" if asides else "",
        ]
        return "; ".join(filter(None, notes))

    def plain(self) -> str:
        if self.admitted is False:
            return self.refusal()
        answer, told = self.answer, self.subject
        if self._loader in self.loaders.rerouted:
            told += f" is loaded as {self.loaders.rerouted[self._loader][0]}, and"
        if answer.kernel is None:
            reason = " ".join((answer.error or "").partition("\n")[0].split()).rstrip(".:")
            return f"{told} gets no kernel{f': {reason}' * bool(reason)}."
        kernel = self._revision.part(self.scheme.domain).kernels.get(answer.kernel)
        told += f" gets {f'{answer.backend}, ' * bool(answer.backend)}{answer.kernel}"
        told += f" ({kernel.file}:{kernel.line})" if kernel else ""
        if answer.hazards:
            told += f", which can't run there: {_hazards(answer)}"
        elif answer.cost:
            told += f", which {_COSTS.get(answer.cost.kind, f'is {answer.cost.kind}')}"
        return f"{told}."

    def refusal(self) -> str:
        """Why no loader admits it."""
        loaders = (each for each, _ in self.loaders.admission.loaders)
        named = [each for each in loaders if self._loader in (None, each.name)]
        lowest = min(named, key=lambda loader: loader.min_capability or 0)
        return (
            f"{self.subject} does not load: it takes at least capability "
            f"{lowest.min_capability} ({lowest.file}:{lowest.line})."
        )

    def fact(self, value: Value, about_winner: str | None = None) -> Fact:
        return Fact(value, partial(self.detail, about_winner or ""), self.plain)


class Outcomes:
    def __init__(self, names: Names) -> None:
        self._names, self._revision = names, names.revision

    def call(self, function: str, given: Mapping[str, Value]) -> Fact:
        """A format with several schemes has a value if they agree."""
        answer: Callable[[_Outcome], Fact] = getattr(self, f"_{function}")
        facts = {
            scheme.name: answer(_Outcome(self._revision, {**given, "scheme": scheme.name}))
            for scheme in schemes_named(self._revision.catalog, given["scheme"])
        }
        if len({literal(fact.value) for fact in facts.values()}) > 1:
            choices = [f'"{name}" ({shown(fact.value)})' for name, fact in facts.items()]
            message = f"That depends on the scheme; for {given['scheme']!r} write"
            raise Mistyped(f"{message} {listing(choices, last='or')}.")
        return next(iter(facts.values()))

    def _selects(self, outcome: _Outcome) -> Fact:
        answer, domain = outcome.known(), outcome.scheme.domain
        name = answer.kernel and self._names.name_of(answer.kernel, domain, answer.backend)
        return outcome.fact(name)

    def _backend(self, outcome: _Outcome) -> Fact:
        answer, domain = outcome.known(), outcome.scheme.domain
        if domain == LINEAR:
            raise Mistyped("A linear scheme has no backend; write selects.")
        logged = partial(self._names.logged, answer.kernel, domain, answer.backend)
        name = answer.backend and Name(answer.backend, [answer.backend], logged)
        return outcome.fact(name, answer.kernel)

    def _tried(self, outcome: _Outcome) -> Fact:
        answer = outcome.answer if outcome.answer.order else outcome.known()
        entries: list[tuple[str, str | None]]
        entries = [(c.kernel, c.backend) for c in answer.candidates if c.backend]
        entries = entries or [(kernel, None) for kernel in answer.order]
        entries = entries or [(kernel, answer.backend) for kernel in filter(None, [answer.kernel])]
        domain = outcome.scheme.domain

        def plain() -> str:
            order = ", ".join(dict.fromkeys(backend or kernel for kernel, backend in entries))
            definitions = self._revision.part(domain).definitions
            makers = (*answer.reordered_by, outcome.scheme.selector)
            made_in = (d for m in makers for name, d in definitions.items() if name.endswith(m))
            where = next((f" ({maker.file}:{maker.line})" for maker in made_in), "")
            return f"For {outcome.subject} vLLM tries {order or 'nothing'}{where}."

        return Fact(tuple(self._names.name_of(k, domain, b) for k, b in entries), "", plain)

    def _cost(self, outcome: _Outcome) -> Fact:
        answer = outcome.known()
        kind = CANNOT_RUN if answer.hazards else answer.cost and answer.cost.kind
        if answer.kernel and kind in (None, "unclassified"):
            why = f": {answer.cost.evidence}" if answer.cost else "."
            raise Undecided(f"The cost of {answer.kernel} is not classified{why}")
        return outcome.fact(kind, answer.kernel)

    def _runs(self, outcome: _Outcome) -> Fact:
        if outcome.admitted is False:
            return self._loads(outcome)
        answer = outcome.known()
        runs = bool(answer.kernel and not answer.hazards)
        if runs and outcome.scheme.domain == LINEAR:
            self._loads(outcome)  # That may be unknown.
        return outcome.fact(runs, answer.kernel)

    def _loads(self, outcome: _Outcome) -> Fact:
        if outcome.admitted is None:
            raise Undecided(f"Not every loader of {outcome.scheme.name} is known, with its floor.")
        detail = f"the lowest floor of any loader is {outcome.loaders.admission.floor}"
        return Fact(outcome.admitted, detail, "" if outcome.admitted else outcome.refusal)
