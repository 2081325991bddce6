"""How a kernel's or a helper's condition changed, one aspect at a time.

Each method gives a sentence with was and now, or nothing if that aspect stayed as it was.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Sequence
from functools import cache

from kbtrack.conditions.notation import CAPABILITIES, PLATFORMS, clauses, parse
from kbtrack.conditions.solver import Condition, Problem, same_text
from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.selection.records import Kernel
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import hardware_span
from kbtrack.support.words import listing
from kbtrack.wiki.prose.lexicon import last_name
from kbtrack.wiki.prose.scope import Where

Both = tuple[Condition, Condition]
_LONGEST_SHOWN = 240
_HARDWARE = r"\b(?:cuda|rocm|xpu|cpu|capability|gfx)\b"


def device_condition(device: Hardware) -> str:
    if device.gfx:
        return f"gfx == {device.gfx!r}"
    return f"cuda and capability == {device.capability}" if device.capability else device.platform


def shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


@cache
def was_and_now(before: str, after: str) -> str:
    """Two conditions. Long ones lose the clauses that they share."""
    ours, theirs = clauses(before), clauses(after)
    if max(len(before), len(after)) > 100 and set(ours) & set(theirs):
        before = " and ".join(["…", *(part for part in ours if part not in theirs)])
        after = " and ".join(["…", *(part for part in theirs if part not in ours)])
    if before == "…":
        return f"it was free of `{shorten(after.removeprefix('… and '))}`, and now needs that"
    if after == "…":
        return f"it needed `{shorten(before.removeprefix('… and '))}`, and now does not"
    return f"was `{shorten(before)}`, now `{shorten(after)}`"


@cache
def _about(subject: str, *conditions: str) -> str:
    """The clauses that hold a word."""
    parts = (part for text in conditions for part in clauses(text) if re.search(subject, part))
    return " and ".join(dict.fromkeys(parts)) or "True"


@cache
def tests_in(condition: str) -> frozenset[str]:
    """The single tests of a condition, without their signs. `in` gives one for each option."""
    found, pending = set[str](), [parse(condition)]
    while pending:
        match node := pending.pop():
            case ast.BoolOp(_, values):
                pending += values
            case ast.UnaryOp(ast.Not(), operand):
                pending.append(operand)
            case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.Tuple(options)]):
                found.update(f"{ast.unparse(left)} == {ast.unparse(one)}" for one in options)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot()], [right]):
                found.add(f"{ast.unparse(left)} == {ast.unparse(right)}")
            case _:
                found.add(ast.unparse(node))
    return frozenset(found)


def changed_tests(both: Both) -> frozenset[str]:
    return tests_in(both[0].text) ^ tests_in(both[1].text)


class Gates:
    def __init__(self, old: Snapshot, new: Snapshot, catalog: Catalog) -> None:
        self._old, self._new, self._catalog = old, new, catalog
        self._gfx = {**old.vocabulary.gfx, **new.vocabulary.gfx}
        self._differs = cache(self._compare)
        self._admits = cache(self._possible)
        self.shared_helpers = cache(self._shared_helpers)

    def both(self, before: str, after: str) -> Both:
        return Condition(before, self._old.vocabulary), Condition(after, self._new.vocabulary)

    def platforms(self, kernel: str) -> list[str]:
        listed = {*self._old.platforms_of(kernel), *self._new.platforms_of(kernel)}
        return [platform for platform in PLATFORMS if platform in listed or not listed]

    def _pair(self, kernel: str, part: Callable[[Kernel], str]) -> Both:
        return self.both(part(self._old.kernels[kernel]), part(self._new.kernels[kernel]))

    def machine(self, kernel: str) -> Both:
        return self._pair(kernel, lambda found: found.machine_condition)

    def _possible(self, condition: str, is_new: bool, devices: tuple[Hardware, ...]) -> list[bool]:
        vocabulary = (self._new if is_new else self._old).vocabulary
        own = (Condition(device_condition(device), vocabulary) for device in devices)
        return Problem(self._gfx).possible_with(Condition(condition, vocabulary), own)

    def devices(self, both: Both, where: Where, platforms: Collection[str]) -> tuple[Hardware, ...]:
        """Those in scope, with the ones beyond the catalogue at which either condition turns."""
        whole = where.whole if where.hardware else PLATFORMS
        found = list(where.hardware or self._catalog.hardware.values())
        if "rocm" in whole:
            found += [Hardware("rocm", name, gfx=name) for name in self._new.vocabulary.gfx]
        if "cuda" in whole:
            least = min((d.capability for d in where.hardware if d.capability), default=50)
            about = (t for c in both for t in tests_in(c.text) if "capability" in t)
            edges = {int(number) for test in about for number in re.findall(r"\d+", test)}
            own = sorted(edge for edge in edges if least <= edge <= CAPABILITIES[-1])
            found += [Hardware("cuda", f"sm{edge}", edge) for edge in own]
        return tuple({d.name: d for d in found if d.platform in platforms}.values())

    def _passing(self, both: Both, devices: tuple[Hardware, ...]) -> list[set[str]]:
        sides = (self._admits(c.text, c is both[1], devices) for c in both)
        return [{d.name for d, yes in zip(devices, side, strict=True) if yes} for side in sides]

    def hardware(
        self, name: str, both: Both, where: Where, platforms: Collection[str], gains: bool = True
    ) -> str:
        """On which devices it can be true at all. Without `gains`, only a loss counts."""
        if same_text(*both):
            return ""
        devices = self.devices(both, where, platforms)
        was, now = self._passing(both, devices)
        if was == now or (was < now and not gains):
            return ""
        moves = [
            f"{verb} on {hardware_span(self._new, [d.name for d in devices if d.name in names])}"
            for verb, names in (("no longer passes", was - now), ("now passes", now - was))
            if names
        ]
        before, after = (_about(_HARDWARE, condition.text) for condition in both)
        told = was_and_now(before, after)
        if before == "True":
            told = f"it did not test the hardware, and now needs `{shorten(after)}`"
        return f"{name} {listing(moves)}: {told}."

    def lowest(self, kernel: str) -> list[int | None]:
        """The lowest CUDA capability that it admits, then and now."""
        both = self.machine(kernel)
        devices = self.devices(both, Where(), ["cuda"])
        return [
            min((d.capability or 0 for d in devices if d.name in side), default=None)
            for side in self._passing(both, devices)
        ]

    def _compare(
        self,
        texts: tuple[str, str],
        devices: tuple[Hardware, ...],
        agreeing: tuple[tuple[str, str], ...] = (),
    ) -> bool:
        """Whether they differ on one of the devices on which both can be true."""
        both = self.both(*texts)
        if same_text(*both):
            return False
        common = set.intersection(*self._passing(both, devices))
        on = " or ".join(f"({device_condition(d)})" for d in devices if d.name in common)
        problem = Problem(self._gfx)
        was, now = map(problem.formula, both)
        same = [list(map(problem.formula, self.both(*pair))) for pair in agreeing]
        there = problem.formula(Condition(on or "False", self._new.vocabulary))
        return problem.possible(was != now, there, *(a == b for a, b in same)) is not False

    def differs(self, both: Both, devices: tuple[Hardware, ...]) -> bool:
        return self._differs((both[0].text, both[1].text), devices)

    def _shared_helpers(self, kernel: str) -> dict[str, tuple[str, str]]:
        """The helpers of a kernel that other kernels use too, and whose condition changed."""
        found = {}
        for name in sorted({n for gate in self._new.kernels[kernel].gates for n in gate.uses}):
            old, new = self._old.definitions.get(name), self._new.definitions.get(name)
            if old and new and old.condition and new.condition and old.condition != new.condition:
                others = (k for k in self._new.kernels.values() if k.name != kernel)
                if any(name in gate.uses for other in others for gate in other.gates):
                    found[name] = old.condition, new.condition
        return found

    def software(
        self, kernel: str, where: Where, given: str, concerns: Callable[[Both], bool]
    ) -> str:
        """Packages, programs and variables, where `given` holds. A shared helper's change is the
        helper's, and counts only if it `concerns` the sentence."""
        both = self.machine(kernel)
        if same_text(*both):
            return ""
        helpers = self.shared_helpers(kernel)
        relevant = [name for name, pair in helpers.items() if concerns(self.both(*pair))]
        apart = tuple(pair for name, pair in helpers.items() if not relevant)
        texts = both[0].text, both[1].text
        here = f"({texts[0]}) and {given}", f"({texts[1]}) and {given}"
        if not self._differs(here, self.devices(both, where, self.platforms(kernel)), apart):
            return ""
        cause = f", through {last_name(min(relevant, key=len))}" if relevant else ""
        return f"What {kernel} needs changed{cause}: {was_and_now(*texts)}."

    def layer(
        self, kernel: str, where: Where, concerns: Callable[[Sequence[str]], bool] | None
    ) -> str:
        """The layers that it takes. `concerns` judges the tests that came or went; without it,
        any counts but those of a gate that the selector only now asks."""
        before, after = self._old.kernels[kernel], self._new.kernels[kernel]
        asked = {gate.method for gate in before.gates}
        kept = [
            g for g in after.gates if concerns or g.method in asked or "layer" not in g.condition
        ]
        both = self.both(
            _about("layer", *(gate.condition for gate in before.gates)),
            _about("layer", *(gate.condition for gate in kept)),
        )
        if same_text(*both):
            return ""
        tests = sorted(test for test in changed_tests(both) if "layer" in test)
        every = sorted(test for test in tests_in(both[1].text) if "layer" in test)
        if concerns and not concerns(tests or every):
            return ""
        devices = self.devices(both, where, self.platforms(kernel))
        passing = set.intersection(*self._passing(self.machine(kernel), devices))
        if not self.differs(both, tuple(d for d in devices if d.name in passing)):
            return ""
        texts = (condition.text.replace("layer.", "") for condition in both)
        return f"The layers that {kernel} takes changed: {was_and_now(*texts)}."
