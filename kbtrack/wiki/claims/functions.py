"""The functions of the language, at one revision."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from kbtrack.conditions import solver
from kbtrack.selection.records import Registry, Unknown, ungated_platforms
from kbtrack.support.errors import InputError, KbtrackError, SourceError
from kbtrack.support.words import listing
from kbtrack.wiki.claims import constants, texts
from kbtrack.wiki.claims.memory import memory_of
from kbtrack.wiki.claims.names import Names
from kbtrack.wiki.claims.results import Mistyped, NoValue, Undecided
from kbtrack.wiki.claims.values import Value, shown
from kbtrack.workspace.questions import Request, select

_ON_A_CELL = ("selects", "cost", "loads")
_FROM_THE_SNAPSHOT = ("order", "ungated", "kernels", "hardware")
_NOT_TEXT = ("shape", "env", "group_size")


class Fact(NamedTuple):
    value: Value
    detail: str = ""
    """Why it has that value, for the evidence."""


class _Selected(NamedTuple):
    status: str
    kernel: str | None
    detail: str
    cost: str | None
    cost_detail: str


def _places(unknowns: Iterable[Unknown]) -> str:
    return listing([f"{u.expression} ({u.file}:{u.line})" for u in unknowns], 2)


class Functions:
    def __init__(self, names: Names, stamp: str | None) -> None:
        self.names = names
        self._workspace, self._rev, self._snapshot = names.workspace, names.rev, names.snapshot
        self._stamp = stamp
        self._known: dict[str, Fact | KbtrackError] = {}

    def is_costly(self, name: str, given: Mapping[str, Value]) -> bool:
        """Whether a call may need more than the snapshot."""
        if name in _ON_A_CELL:
            hardware = given["hardware"]
            listed = isinstance(hardware, str) and hardware in self._snapshot.hardware
            return not (listed and given.keys() <= {"scheme", "hardware", "software"})
        return name not in _FROM_THE_SNAPSHOT

    def call(self, name: str, given: Mapping[str, Value], key: str) -> Fact:
        if key not in self._known:
            try:
                self._known[key] = self._call(name, given)
            except (Mistyped, NoValue, Undecided) as error:
                self._known[key] = error
            except SourceError as error:
                self._known[key] = Undecided(f"{name} needs the source. {error}")
            except InputError as error:
                self._known[key] = Mistyped(str(error))
        found = self._known[key]
        if isinstance(found, KbtrackError):
            raise found.with_traceback(None)
        return found

    def _call(self, name: str, given: Mapping[str, Value]) -> Fact:
        for key, value in given.items():
            if key == "kernel" and value is None:
                raise NoValue(f"{name} has no kernel to look at, since the selector refuses.")
            if key not in _NOT_TEXT and not isinstance(value, str):
                raise Mistyped(f"The {key} of {name} is text in quotes, not {shown(value)}.")
        function: Callable[..., Fact] = getattr(self, f"_{name}")
        return function(**given)

    def _recall(self, question: Sequence[object], work: Callable[[], Any]) -> Any:
        return memory_of(self._workspace, self._rev).recall(question, work)

    def _whole(self, name: str) -> Registry:
        registry = self.names.registry(name)
        others = self._snapshot.registries.keys() - {registry.name}
        gaps = [
            unknown
            for unknown in self._snapshot.unfollowed
            if unknown.fact == registry.name
            or (unknown.file == registry.file and unknown.fact not in others)
        ]
        if gaps:
            raise Undecided(f"{registry.name} could not be read whole: {_places(gaps)}.")
        return registry

    def _order(self, registry: str, platform: str) -> Fact:
        return Fact(tuple(self._whole(registry).order(self.names.platform(platform))))

    def _ungated(self, registry: str, platform: str | None = None) -> Fact:
        found, names = self._whole(registry), []
        for own in [self.names.platform(platform)] if platform else found.platforms:
            for kernel in map(self.names.kernel, found.order(own)):
                if ungated_platforms(kernel, [own]):
                    names.append(kernel.name)
                elif not kernel.gates or (own in kernel.passes_on and own not in kernel.gated_on):
                    cause = _places(kernel.unknowns) or "what the selector asks of it"
                    raise Undecided(f"Whether {kernel.name} is gated rests on {cause}.")
        return Fact(tuple(dict.fromkeys(names)))

    def _kernels(self, glob: str) -> Fact:
        return Fact(self.names.kernels_matching(glob))

    def _hardware(self, glob: str) -> Fact:
        return Fact(self.names.hardware_matching(glob))

    def _selection(self, settings: dict[str, Value]) -> _Selected:
        try:
            request = msgspec.convert(settings, Request)
        except msgspec.ValidationError as error:
            usage = 'Write shape=(N, K), group_size=128 and env={"NAME": "1"}'
            raise Mistyped(f"{usage}: {error}.") from None

        def work() -> _Selected:
            answer = select(self._workspace, request, self._rev).answer
            detail = " ".join((answer.error or "").split())[:300]
            if answer.status == "unknown":
                winners = f"; it may be {listing(answer.possible, 4, 'or')}" * bool(answer.possible)
                detail = _places(answer.unknowns) + winners
            cost = answer.cost
            kind, why = (cost.kind, cost.evidence) if cost else (None, "")
            return _Selected(answer.status, answer.kernel, detail, kind, why)

        if self.is_costly("selects", settings):
            hardware = msgspec.to_builtins(self._workspace.hardware(request.hardware))
            found = _Selected(*self._recall(["select", hardware, repr(request)], work))
        else:
            found = work()
        what = f"{request.scheme} on {request.hardware}"
        if found.status == "unknown":
            raise Undecided(f"The kernel for {what} rests on {found.detail}.")
        if found.status in ("crashes", "inexpressible"):
            verb = "crashes" if found.status == "crashes" else "can't be asked"
            raise NoValue(f"The selector {verb} for {what}: {found.detail}")
        return found

    def _selects(self, **settings: Value) -> Fact:
        found = self._selection(settings)
        return Fact(found.kernel, "" if found.kernel else "the selector refuses")

    def _cost(self, **settings: Value) -> Fact:
        found = self._selection(settings)
        if found.kernel and found.cost in (None, "unclassified"):
            raise Undecided(f"The cost of {found.kernel} is not classified: {found.cost_detail}")
        return Fact(found.cost, found.kernel or "the selector refuses")

    def _loads(self, scheme: str, hardware: str) -> Fact:
        workspace, snapshot = self._workspace, self._snapshot
        scheme, device = workspace.catalog.find_scheme(scheme).name, workspace.hardware(hardware)
        if scheme not in snapshot.schemes:
            raise Undecided(f"The snapshot of {snapshot.revision.name} has no scheme {scheme}.")
        if device.name in snapshot.hardware:
            capability = snapshot.hardware[device.name].capability
        else:
            capability = self._recall(
                ["capability", msgspec.to_builtins(device)],
                lambda: workspace.analysis(self._rev).world.capability_of(device),
            )
        admission = snapshot.admission(scheme, capability)
        if admission.admitted is None:
            raise Undecided(f"Not every loader of {scheme} is known, with its floor.")
        return Fact(admission.admitted, f"the lowest floor of any loader is {admission.floor}")

    def _requires(self, kernel: str, condition: str) -> Fact:
        return self._solved(kernel, condition, exactly=False)

    def _gate_is(self, kernel: str, condition: str) -> Fact:
        return self._solved(kernel, condition, exactly=True)

    def _solved(self, name: str, text: str, exactly: bool) -> Fact:
        kernel = self.names.kernel(name)
        printed = kernel.machine_condition if exactly else kernel.condition

        def work() -> tuple[bool, str]:
            written = self.names.conditions.read(text, layers=not exactly)
            stated = written.condition
            gates = solver.Condition(printed, stated.vocabulary)
            wider = solver.counterexample(gates, stated)
            cases = {"passes its gates but not the condition": wider}
            if exactly and not wider.exists:
                narrower = solver.counterexample(stated, gates)
                cases["meets the condition but is refused"] = narrower
            for wording, case in cases.items():
                if case.exists:
                    actual = f"; its gate is {printed}" * exactly
                    return False, f"{case.example} {wording}{actual}"
            if any(case.exists is None for case in cases.values()):
                cause = _places(kernel.unknowns) or "more than the solver can decide"
                raise Undecided(f"The gates of {kernel.name} rest on {cause}.")
            return True, ""

        return Fact(*self._recall(["solve", kernel.name, printed, text, exactly], work))

    def _constant(self, name: str) -> Fact:
        found = constants.lookup(self._workspace, name, self._rev)
        return Fact(found.value, f"{found.file}:{found.line}")

    def _says(self, symbol: str, text: str) -> Fact:
        if not any(piece.strip("\0 ") for piece in texts.pieces(text)):
            raise Mistyped("says needs some text to look for.")

        def work() -> tuple[bool, str]:
            own = texts.texts_of(self._workspace, symbol, self._rev)
            if found := texts.find(own, text):
                return True, f"{found.file}:{found.line}"
            if near := texts.nearest(own, text):
                return False, f"the nearest is {shown(near.text[:300])} at {near.file}:{near.line}"
            return False, f"{symbol} has no such comment, docstring or message"

        return Fact(*self._recall(["says", symbol, text], work))

    def _unchanged(self, dotted_name: str) -> Fact:
        stamp = self._stamp
        if stamp is None:
            raise Undecided("unchanged compares with the note's stamp, and it has none.")
        then = self._workspace.snapshot(stamp).revision

        def work() -> tuple[bool, str]:
            from kbtrack.wiki.claims.closure import compare

            return compare(self._workspace, dotted_name, stamp, self._rev)

        return Fact(*self._recall(["unchanged", dotted_name, then.name, then.digest], work))
