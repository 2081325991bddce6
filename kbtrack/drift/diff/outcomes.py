"""Outcomes that changed, each with its cause, and grouped as a person would say them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from kbtrack.drift.diff.definitions import Pair, Pairs
from kbtrack.drift.diff.gates import used_by
from kbtrack.drift.diff.model import LIST_KINDS, Change, OutcomeChange, OutcomeGroup
from kbtrack.drift.diff.suspects import Suspects
from kbtrack.selection.records import Answer, Candidate
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import hardware_span, short_kernel
from kbtrack.support.words import listing

_NUMBERS = "no one two three four five six seven eight nine ten eleven twelve".split()


def _verdict(answer: Answer, kernel: str | None) -> Candidate | None:
    return next((c for c in answer.candidates if c.kernel == kernel), None)


def _as_cause(change: Change) -> str:
    if change.kind == "selector":
        return change.summary[0].lower() + change.summary[1:]
    return f"{change.subject} changed"


class Causes:
    """Finds why an outcome changed, from where its two traces part."""

    def __init__(
        self, old: Snapshot, new: Snapshot, pairs: Pairs, changes: Sequence[Change]
    ) -> None:
        self._old, self._new, self._pairs, self._changes = old, new, pairs, changes
        self._suspects = Suspects(old, new)
        self.selectors: dict[Pair, str] = {}
        """The parts of selectors that changed an outcome, each with an example."""

    def of(self, cell: Cell, before: Answer, after: Answer, platform: str) -> str:
        if "inexpressible" in (before.status, after.status):
            state = "new" if before.status == "inexpressible" else "gone"
            return f"the selector for this scheme is {state}"
        if after.status == "unknown" and after.unknowns:
            unknown = after.unknowns[0]
            return f"kbtrack can't tell {unknown.expression} ({unknown.file}:{unknown.line})"
        return (
            self._listed(before, after, platform, ("added", "removed"))
            or self._gated(cell, before, after)
            or self._listed(before, after, platform, ("reordered",))
            or self._first_or_last_entry(before, after, platform)
            or self._selector(cell, before, after)
            or self._crash(cell, before, after)
            or "kbtrack found no change to a list, gate or selector"
        )

    def _crash(self, cell: Cell, before: Answer, after: Answer) -> str:
        """A gate that used to refuse can come to crash, which its condition doesn't show."""
        for answer, word in ((after, "now"), (before, "no longer")):
            tried = [c.kernel for c in answer.candidates if c.verdict != "not reached"]
            if answer.status != "crashes" or not tried:
                continue
            was, now = (s.kernels.get(tried[-1]) for s in (self._old, self._new))
            used = (used_by(kernel.gates if kernel else ()) for kernel in (was, now))
            if blamed := [pair for pair in self._pairs.of(*used) if pair.rewritten]:
                for pair in blamed:
                    self.selectors.setdefault(pair, f"{cell[1]} for {cell[0]}")
                names = listing([pair.either.short for pair in blamed], most=3)
                return f"{names} changed, and it {word} raises {answer.error}"
        return ""

    def _first_or_last_entry(self, before: Answer, after: Answer, platform: str) -> str:
        """A selector can crash on a platform for which its registry has no list."""
        name = after.registry or before.registry or ""
        was, now = (s.registries.get(name) for s in (self._old, self._new))
        if was and now and (platform in was.platforms) != (platform in now.platforms):
            verb = "gained a" if platform in now.platforms else "lost its"
            return f"{name} {verb} list for {platform}"
        return ""

    def _listed(self, before: Answer, after: Answer, platform: str, kinds: Sequence[str]) -> str:
        if before.kernel and (lost := _verdict(after, before.kernel)) and lost.verdict == "refused":
            return ""
        used = self._new.registries.get(after.registry or "")
        written = used.order(platform) if used else None
        # One kernel can be in several lists, so the list that was used goes first.
        for change in sorted(self._changes, key=lambda change: change.after != written):
            if change.kind in kinds and platform in change.platforms:
                winners = {"added": [after.kernel], "removed": [before.kernel]}
                involved = winners.get(change.kind, [before.kernel, after.kernel])
                same_list = set(after.order or before.order) <= {*change.before, *change.after}
                if same_list and set(involved) & set(change.kernels):
                    return change.summary
        return ""

    def _gated(self, cell: Cell, before: Answer, after: Answer) -> str:
        for kernel, other, word in (
            (before.kernel, after, "now"),
            (after.kernel, before, "no longer"),
        ):
            verdict = _verdict(other, kernel)
            if verdict is None or verdict.verdict not in ("refused", "crashes", "unknown"):
                continue
            known = (s.kernels.get(verdict.kernel) for s in (self._old, self._new))
            conditions = " ".join(found.condition for found in known if found)
            packages = [
                text
                for text in after.assumptions
                if repr(text.partition(" ")[0]) in conditions
                and text not in before.assumptions
                and text.replace(" not ", " ")
                in {t.replace(" not ", " ") for t in before.assumptions}
            ]
            own = [c for c in self._changes if kernel in c.kernels and c.kind not in LIST_KINDS]
            # A method that the selector newly asks is no cause unless it is the one that refused.
            own = [
                c for c in own if c.kind != "selector" or (verdict.gate or "") in c.subject
            ] or own
            assumed = *before.assumptions, *after.assumptions
            causes = list(map(_as_cause, self._suspects.narrow(own, cell[1], assumed)))
            if causes == [f"{kernel} changed"] and not packages:
                crashes = verdict.verdict == "crashes"
                effect = f"raise {other.error}" if crashes else f"refuse: {verdict.reason}"
                return f"the gates of {kernel} changed, and {word} {effect}".rstrip(".: ")
            if packages:
                causes = [f"with the new requirements {listing(packages)}", *causes]
            if causes:
                return listing(causes)
        return ""

    def _is_fixed_registry(self, name: str) -> bool:
        both = self._old, self._new
        return any(name in s.registries for s in both) and not any(s.varies(name) for s in both)

    def _selector(self, cell: Cell, before: Answer, after: Answer) -> str:
        moved = set(before.reordered_by) ^ set(after.reordered_by)
        changed = [
            pair
            for pair in self._pairs.of(before.definitions, after.definitions)
            if pair.changed and not self._is_fixed_registry(pair.either.short)
        ]
        rewritten = [pair for pair in changed if pair.rewritten]
        movers = self._pairs.of(moved, moved)
        blamed = [pair for pair in movers if pair.changed] or rewritten or changed
        for pair in blamed:
            self.selectors.setdefault(pair, f"{cell[1]} for {cell[0]}")
        names = listing([pair.either.short for pair in blamed], most=3)
        if movers:
            verb = "now reorders" if after.reordered_by else "no longer reorders"
            cause = f"{movers[0].either.short} {verb} the list"
            return cause if movers[0] in blamed or not names else f"{cause}, since {names} changed"
        return f"the selector changed ({names})" if names else ""


def outcome_changes(
    old: Snapshot, new: Snapshot, causes: Causes, cells: Iterable[Cell]
) -> list[OutcomeChange]:
    found = []
    for cell in cells:
        before, after = old.outcomes.get(cell), new.outcomes[cell]
        if before and (before.status, before.kernel) != (after.status, after.kernel):
            scheme, hardware, software = cell
            found.append(
                OutcomeChange(
                    scheme=scheme,
                    hardware=hardware,
                    software=software,
                    before=before.kernel,
                    after=after.kernel,
                    before_status=before.status,
                    after_status=after.status,
                    before_cost=before.cost.kind if before.cost else None,
                    after_cost=after.cost.kind if after.cost else None,
                    cause=causes.of(cell, before, after, new.hardware[hardware].platform),
                    admitted=new.admitted(scheme, hardware),
                )
            )
    return found


def _move(change: OutcomeChange) -> str:
    was = short_kernel(change.before) if change.before else change.before_status
    now = short_kernel(change.after) if change.after else change.after_status
    if was == now:
        was, now = change.before or was, change.after or now
    costs = {change.before_cost, change.after_cost}
    tells = len(costs) == 2 and None not in costs and "native" in costs
    cost = f" ({change.before_cost} → {change.after_cost})" if tells else ""
    return f"{was} → {now}{cost}{' (no loader admits it)' if change.admitted is False else ''}"


def group_outcomes(snapshot: Snapshot, changes: Sequence[OutcomeChange]) -> list[OutcomeGroup]:
    """Losses of native compute first, then the default software, then the larger groups."""
    software: dict[tuple[str, str, bool, bool, str, str], list[str]] = {}
    for c in changes:
        key = _move(c), c.cause, c.loses_native, c.admitted is False, c.scheme, c.hardware
        software.setdefault(key, []).append(c.software)
    schemes: dict[tuple[tuple[str, str, bool, bool, tuple[str, ...]], str], list[str]] = {}
    for (move, cause, loses, moot, scheme, hardware), sets in software.items():
        head = move, cause, loses, moot, ("default",) if "default" in sets else tuple(sets)
        schemes.setdefault((head, hardware), []).append(scheme)
    devices: dict[
        tuple[tuple[str, str, bool, bool, tuple[str, ...]], tuple[str, ...]], list[str]
    ] = {}
    for (head, hardware), names in schemes.items():
        devices.setdefault((head, tuple(names)), []).append(hardware)
    ranked = []
    for ((move, cause, loses, moot, used), own), hardware_names in devices.items():
        number = _NUMBERS[len(own)] if len(own) < len(_NUMBERS) else str(len(own))
        what = listing(own) if len(own) < 3 else f"{number} schemes"
        only = "" if used == ("default",) else f", software {listing(used)}"
        span = re.sub(r"\bsm(?=\d)", "SM", hardware_span(snapshot, hardware_names))
        group = OutcomeGroup(
            summary=f"{span}, {what}{only}: {move}",
            cause=cause,
            schemes=list(own),
            hardware=hardware_names,
            software=list(used),
            loses_native=loses,
        )
        ranked.append(((not loses, moot, bool(only), -len(own) * len(hardware_names)), group))
    return [group for _, group in sorted(ranked, key=lambda pair: pair[0])]
