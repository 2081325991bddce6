"""Calls a scheme's selector on a described machine, once for each way that unknowns come out."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import msgspec

from kbtrack.evaluator import (
    MISSING,
    Cached,
    Class,
    Function,
    GiveUp,
    Instance,
    Path,
    Raised,
    as_message,
    describe,
    limits,
)
from kbtrack.evaluator.functions import bind
from kbtrack.evaluator.memo import Memo
from kbtrack.evaluator.open_values import Open
from kbtrack.evaluator.paths import Run
from kbtrack.evaluator.text import format_value
from kbtrack.evaluator.touches import Entry, Touch
from kbtrack.selection.arguments import Inexpressible, fitted_arguments
from kbtrack.selection.catalog import Scheme
from kbtrack.selection.machine import Machine
from kbtrack.selection.observer import Choice, Observation, is_member
from kbtrack.selection.records import Status
from kbtrack.selection.simulation import Simulation

_NO_BACKEND = "NONE"
"""The member that a selector returns, without a class, when nothing will run."""


@dataclass(eq=False)
class Trial:
    """One path through a selector."""

    path: Path
    seen: Observation
    status: Status
    winner: Class | None = None
    error: str | None = None
    member: Instance | None = None
    touched: tuple[Touch, ...] = ()
    """By the selector. What its gates touched is apart."""
    gates_touched: tuple[Touch, ...] = ()
    order: list[Choice] = field(default_factory=list)

    @property
    def backend(self) -> str | None:
        return None if self.member is None else str(self.member.attrs["name"])

    @property
    def choice(self) -> Choice | None:
        return Choice(self.winner, self.backend) if self.winner else None

    @property
    def result(self) -> tuple[Status, str | None, str | None]:
        return self.status, self.winner.name if self.winner else None, self.backend


@dataclass(frozen=True)
class _Ending:
    """How a call of the selector ended, short of giving up."""

    status: Status
    error: str | None = None
    member: Instance | None = None
    winner: Class | None = None


class Trials:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._memos: dict[object, Memo] = defaultdict(Memo)
        self._touches: dict[Touch, Touch] = {}

    def of(self, scheme: Scheme, machine: Machine, refusing: tuple[str, ...] = ()) -> list[Trial]:
        """Machines that agree on every fact that a run read share that run."""
        call = scheme.selector, scheme.module, scheme.positional, scheme.arguments
        memo = self._memos[msgspec.json.encode((*call, scheme.if_accepted, refusing))]
        entry = memo.look_up(Run(machine))
        if entry is None:
            trials = self._run(scheme, machine, refusing)
            runs = [trial.path.run for trial in trials]
            if not refusing:
                runs += self._add_orders(trials, scheme, machine)
            facts = {name: answer for run in runs for name, answer in run.known.items()}
            entry = Entry(trials, list(facts.items()), set())
            if not any(trial.path.gave_up for trial in trials):  # It may have run out of steps.
                memo.insert(entry)
        remembered: list[Trial] = entry.value
        return remembered

    def _add_orders(self, trials: list[Trial], scheme: Scheme, machine: Machine) -> list[Run]:
        """Without a written list, the order is what the selector asks when every gate refuses."""
        runs = []
        for trial in trials:
            seen = trial.seen
            if self._sim.written:
                trial.order = seen.order
                continue
            verdicts = [call for call in seen.calls if type(call.result) is tuple]
            gates = tuple(dict.fromkeys(call.method for call in verdicts))
            asks_all = self._sim.domain.verdict == "reasons" or trial.status != "selected"
            if gates and not asks_all:
                exhausted = self.of(scheme, machine, gates)[0]
                runs.append(exhausted.path.run)
                seen.lookups.update(exhausted.seen.lookups)
                seen = exhausted.seen
            trial.order = seen.asked if gates else []
        return runs

    def _call(self, scheme: Scheme, seen: Observation) -> Any:
        sim, vm = self._sim, self._sim.vm
        if "prepare" in sim.driver.unit.outline.groups:
            vm.call(sim.driver.get("prepare"), ())
        holder, name = (
            vm.importer.module(scheme.module or sim.home.selectors),
            sim.selector(scheme),
        )
        selector = vm.find_attribute(holder, name) if holder else MISSING
        if selector is MISSING:
            return _Ending("inexpressible", f"This revision has no {name}().")
        function = selector.function if type(selector) is Cached else selector
        code = function.code if type(function) is Function else None
        try:
            if code and not (code.star or code.double_star):
                kwargs = fitted_arguments(sim, scheme, function)
            else:
                wanted = {**scheme.arguments, **scheme.if_accepted}
                kwargs = {key: sim.evaluate(text) for key, text in wanted.items()}
            args = [sim.evaluate(text) for text in scheme.positional]
            if code:
                bind(vm, function, args, kwargs)  # If they don't fit, that is no crash of vLLM's.
        except Inexpressible as error:
            return _Ending("inexpressible", str(error))
        except Raised as raised:
            if self._is_refusal(raised):
                raise
            reason = f"the scheme's arguments: {self._message(raised)}"
            raise GiveUp(reason, code.where if code else None) from None
        vm.observer = seen
        result = vm.call(selector, args, kwargs)
        vm.observer = None
        return self._read(result, seen)

    def _read(self, result: Any, seen: Observation) -> Any:
        """The ending that a selector's result stands for, or the result if it is none."""
        sim, where = self._sim, self._sim.vm.returned_at
        if "outcome" in sim.driver.unit.outline.groups:
            result = sim.vm.call(sim.driver.get("outcome"), (result,))
        parts = result if type(result) is tuple else (result,)
        member = next(filter(is_member, parts), None)
        for part in parts:
            cls = part.cls if type(part) is Instance else part
            if type(cls) is Class and sim.is_kernel(cls):
                member = seen.members.get(cls) if member is None else member
                return _Ending("selected", None, member, cls)
        if member is not None and all(part is None or part is member for part in parts):
            if (name := member.attrs["name"]) == _NO_BACKEND:
                return _Ending("refused", None, member)
            # That backend runs, as a monolithic call or through code of its platform.
            raise GiveUp(f"the selector picks {name}, and gives no class for it", where)
        if not isinstance(result, Open):
            raise GiveUp(f"the selector gives {describe(result)}", where)
        return result

    def _message(self, raised: Raised) -> str:
        lines = as_message(format_value(self._sim.vm, raised.value)).strip().splitlines()
        return lines[0].strip() if lines else ""

    def _is_refusal(self, raised: Raised) -> bool:
        in_selector = raised.where.file.startswith(self._sim.selector_files)
        is_named = any(map(raised.is_a, self._sim.domain.refusals))
        return raised.deliberate and in_selector and is_named

    def _run(self, scheme: Scheme, machine: Machine, refusing: tuple[str, ...]) -> list[Trial]:
        sim, vm = self._sim, self._sim.vm
        observations: dict[Run, Observation] = {}

        def work() -> Any:
            seen = observations[vm.run] = Observation(sim, refusing)
            try:
                sim.patches.apply_possible()
                return self._call(scheme, seen)
            except Raised as raised:
                if "__origin__" in raised.value.attrs:
                    raise
                vm.observer = None
                message = self._message(raised)
                if self._is_refusal(raised) and all(call.finished for call in seen.calls):
                    return _Ending("refused", message)
                return _Ending("crashes", f"{raised.name}: {message} ({raised.where})")

        trials = []
        for path in vm.explore(machine, work, limits.GIVEN_MACHINE_PATHS, machine.common):
            end = path.value if isinstance(path.value, _Ending) else _Ending("unknown")
            seen = observations.get(path.run) or Observation(sim)
            touched = self._taken(path.run.touched), self._taken(seen.gate_touches)
            trials.append(
                Trial(path, seen, end.status, end.winner, end.error, end.member, *touched)
            )
        return trials

    def _taken(self, touches: set[Touch]) -> tuple[Touch, ...]:
        """Empty a set into a tuple of shared items, since a thousand trials touch much the same."""
        taken = tuple(map(self._touches.setdefault, touches, touches))
        touches.clear()
        return taken
