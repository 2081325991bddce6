"""The functions about a kernel's gates: `requires`, `gate_is`, `accepts` and their kin."""

from __future__ import annotations

from collections.abc import Mapping

from kbtrack.conditions import solver
from kbtrack.conditions.condition import Condition
from kbtrack.selection import layout
from kbtrack.selection.records import Kernel, ungated_platforms
from kbtrack.support.words import listing
from kbtrack.wiki.claims.memory import recall
from kbtrack.wiki.claims.names import Names
from kbtrack.wiki.claims.outcomes import places
from kbtrack.wiki.claims.results import NoValue, Undecided
from kbtrack.wiki.claims.values import Fact

FUNCTIONS = ("requires", "gate_is", "accepts", "gated", "equivalent", "min_capability")


def is_ungated(kernel: Kernel, platform: str) -> bool:
    if ungated_platforms(kernel, [platform]):
        return True
    if not kernel.gates or (platform in kernel.passes_on and platform not in kernel.gated_on):
        cause = places(kernel.unknowns) or "what the selector asks of it"
        raise Undecided(f"Whether {kernel.name} is gated rests on {cause}.")
    return False


def _described(kernel: Kernel) -> str:
    where = f"{kernel.file}:{kernel.line}"
    if kernel.machine_condition == "True":
        return f"{kernel.name} ({where}) passes on any machine."
    return f"{kernel.name} ({where}) passes where `{kernel.machine_condition}`."


def _refuted(cases: Mapping[str, tuple[Condition, Condition]], doubt: str) -> tuple[bool, str]:
    """Whether each premise implies its conclusion, and else an example in the given words."""
    undecided = False
    for wording, (premise, conclusion) in cases.items():
        case = solver.counterexample(premise, conclusion)
        if case.exists:
            return False, f"{case.example} {wording}"
        undecided |= case.exists is None
    if undecided:
        raise Undecided(doubt)
    return True, ""


def _doubt(kernel: Kernel) -> str:
    cause = places(kernel.unknowns) or "more than the solver can decide"
    return f"The gates of {kernel.name} rest on {cause}."


class Gates:
    def __init__(self, names: Names) -> None:
        self._names, self._revision = names, names.revision

    def requires(self, kernel: str, condition: str, platform: str | None = None) -> Fact:
        return self._solved(self._names.kernel(kernel), condition, platform, exactly=False)

    def gate_is(self, kernel: str, condition: str, platform: str | None = None) -> Fact:
        return self._solved(self._names.kernel(kernel), condition, platform, exactly=True)

    def _solved(self, kernel: Kernel, text: str, platform: str | None, exactly: bool) -> Fact:
        printed = kernel.machine_condition if exactly else kernel.condition
        given = [self._names.platform(platform)] if platform else []

        def work() -> tuple[bool, str]:
            stated = self._names.condition(text, not exactly, kernel.domain).condition
            gates = Condition(printed, stated.vocabulary)
            actual = f"; its gate is {printed}" * exactly
            cases = {
                f"passes its gates but not the condition{actual}": (gates.given(*given), stated)
            }
            if exactly:
                cases[f"meets the condition but is refused{actual}"] = stated.given(*given), gates
            return _refuted(cases, _doubt(kernel))

        question = "solve", kernel.name, printed, text, given, exactly
        holds, example = recall(self._revision, question, work, tuple[bool, str])
        instance = f" For example, {example.partition('; its gate')[0]}." if example else ""
        return Fact(holds, example, _described(kernel) + instance)

    def accepts(self, kernel: str, hardware: str) -> Fact:
        known, device = self._names.kernel(kernel), self._revision.hardware(hardware)
        snapshot = self._revision.part(known.domain)
        platforms = list(dict.fromkeys([*snapshot.platforms_of(known.name), *known.tried_on]))
        if platforms and device.platform not in platforms:
            detail = f"only {listing(platforms)} has it among the candidates"
            plain = f"vLLM tries {known.name} ({known.file}:{known.line}) on {listing(platforms)}"
            return Fact(False, detail, f"{plain} alone.")

        def work() -> bool | None:
            here = Condition.on_device(device.platform, device.capability, device.gfx)
            gates = Condition(known.machine_condition, snapshot.vocabulary).given(here)
            problem = solver.Problem(snapshot.vocabulary.gfx)
            return problem.exists(problem.formula(gates))

        question = "accepts", known.machine_condition, snapshot.vocabulary, device
        if (passes := self._revision.results.recall(question, work, bool | None)) is None:
            raise Undecided(_doubt(known))
        verdict = f"\nThat {'admits' if passes else 'rules out'} {hardware}."
        return Fact(passes, f"its gate is {known.machine_condition}", _described(known) + verdict)

    def gated(self, kernel: str, platform: str) -> Fact:
        known = self._names.kernel(kernel)
        gated = not is_ungated(known, self._names.platform(platform))
        verdict = f" On {platform} it {'tests' if gated else 'has no test of'} the hardware."
        return Fact(gated, f"its gate is {known.machine_condition}", _described(known) + verdict)

    def equivalent(self, condition: str, other: str) -> Fact:
        def work() -> tuple[bool, str, str]:
            first, second = (self._names.condition(t, False).condition for t in (condition, other))
            cases = {
                f"meets `{condition}` but not `{other}`": (first, second),
                f"meets `{other}` but not `{condition}`": (second, first),
            }
            return *_refuted(cases, f"`{condition}` rests on an unknown."), first.text

        question = "equivalent", condition, other
        holds, example, meaning = recall(self._revision, question, work, tuple[bool, str, str])
        return Fact(holds, example, f"`{condition}` is `{meaning}`." + f" {example}." * (not holds))

    def min_capability(self, name: str) -> Fact:
        """What a kernel's or a loader's class declares."""
        if kernel := self._names.linear.kernels.get(
            next(iter(self._names.check("owner", name)), "")
        ):
            name, floor, where = (
                kernel.name,
                kernel.min_capability,
                f" ({kernel.file}:{kernel.line})",
            )
        else:
            method = f"{self._names.definition(name)}.{layout.FLOOR_METHOD}"
            floor = recall(
                self._revision, ("floor", method), lambda: self._called(method), int | None
            )
            where = ""
        if floor is None:
            raise NoValue(f"{name} declares no lowest capability that can be worked out.")
        return Fact(floor, "", f"{name}.{layout.FLOOR_METHOD}() is {floor}{where}.")

    def _called(self, method: str) -> int | None:
        sim = self._revision.analysis.sim
        floor = sim.value(lambda: sim.vm.call(sim.resolve(method), ()))
        return floor if type(floor) is int else None
