"""How the selectors' answers and the registries' orders changed, within a sentence's scope."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, pairwise, product

from kbtrack.selection.catalog import Hardware
from kbtrack.selection.records import Answer
from kbtrack.snapshot.names import cells_text, short_kernel
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.wiki.prose.lexicon import Lexicon, last_name
from kbtrack.wiki.prose.scope import Settings, Where
from kbtrack.workspace.workspace import Workspace


@dataclass(frozen=True)
class Scope:
    where: Where
    schemes: tuple[str, ...]
    """Empty for all."""
    software: tuple[str, ...] = ("default",)
    settings: Settings = Settings()  # noqa: RUF009 - it is frozen


@dataclass(frozen=True, slots=True)
class Move:
    """The two answers for one scheme on one machine."""

    scheme: str
    hardware: str
    software: str
    before: Answer
    after: Answer


def _result(answer: Answer) -> str:
    return answer.kernel or answer.status


def _brief(answer: Answer) -> str:
    return short_kernel(answer.kernel) if answer.kernel else answer.status


def _differ(before: Answer, after: Answer) -> bool:
    costs = [answer.cost and answer.cost.kind for answer in (before, after)]
    return (_result(before), before.order, costs[0]) != (_result(after), after.order, costs[1])


def short_list(kernels: Iterable[str]) -> str:
    return f"[{', '.join(map(short_kernel, kernels))}]"


class Outcomes:
    def __init__(self, workspace: Workspace, lexicon: Lexicon, stamp: str, rev: str) -> None:
        self._workspace, self._lexicon, self._revs = workspace, lexicon, (stamp, rev)
        self._old, self._new = lexicon.old, lexicon.new
        self.moves = cache(self._moves)
        self._evaluated = cache(self._evaluate)

    @cached_property
    def _all(self) -> list[Move]:
        old = self._old.outcomes
        cells = ((cell, answer) for cell, answer in self._new.outcomes.items() if cell in old)
        return [Move(*cell, old[cell], now) for cell, now in cells if _differ(old[cell], now)]

    def _evaluate(self, scheme: str, device: Hardware, settings: Settings) -> list[Move]:
        """For what a snapshot does not hold: other settings, and other hardware."""
        from kbtrack.selection.selection import Query

        query = Query(
            self._workspace.catalog.scheme[scheme],
            device,
            env=dict(settings.env),
            linear_backend=settings.backend or "auto",
        )
        try:
            before, after = (self._workspace.analysis(rev).select(query) for rev in self._revs)
        except InputError:  # One of the two revisions has no such setting.
            return []
        return [Move(scheme, device.name, "default", before, after)] * _differ(before, after)

    def _moves(self, scope: Scope) -> list[Move]:
        """Answers that changed. Where no loader gets that far, only on hardware named outright."""
        schemes = scope.schemes or tuple(self._new.schemes)
        devices = scope.where.hardware or tuple(self._workspace.catalog.hardware.values())
        stored = {d.name for d in devices if d.name in self._new.hardware and not scope.settings}
        found = [
            move
            for move in self._all
            if move.hardware in stored
            and move.scheme in schemes
            and move.software in scope.software
        ]
        for scheme, device in product(schemes, (d for d in devices if d.name not in stored)):
            found += self._evaluated(scheme, device, scope.settings)
        return [m for m in found if m.hardware in scope.where.exact or self._admitted(m)]

    def moves_or_admissions(self, scope: Scope) -> list[Move]:
        """With the answers that are the same, but that loaders began or ceased to get to."""
        names = {device.name for device in scope.where.hardware}
        return self.moves(scope) + [
            move
            for move in self._readmitted
            if move.scheme in scope.schemes and move.hardware in (names or [move.hardware])
        ]

    @cached_property
    def _readmitted(self) -> list[Move]:
        old, new = self._old, self._new
        return [
            Move(scheme, hardware, "default", before, answer)
            for scheme, hardware, answer in new.cells()
            if (before := old.outcomes.get((scheme, hardware, "default")))
            and old.admitted(scheme, hardware) != new.admitted(scheme, hardware)
        ]

    def _admitted(self, move: Move) -> bool:
        return move.hardware not in self._new.hardware or any(
            s.admitted(move.scheme, move.hardware) is not False for s in (self._old, self._new)
        )

    def told(self, moves: Sequence[Move], scope: Scope, show: Callable[[Answer], str]) -> str:
        """`nvfp4_w4a4 on sm90 was A, now B`, for the first few groups."""
        groups: dict[tuple[str, str, str], list[tuple[str, str]]] = {}
        for move in [m for m in moves if m.software == "default"] or moves:
            key = show(move.before), show(move.after), move.software
            groups.setdefault(key, []).append((move.scheme, move.hardware))
        parts = [
            f"{cells_text(self._new, cells)}"
            f"{'' if software == 'default' else f' with the software {software}'}"
            f" was {was}, now {now}"
            for (was, now, software), cells in groups.items()
        ]
        more = f"; and {len(parts) - 3} more" if len(parts) > 3 else ""
        return f"{f'with {scope.settings}, ' if scope.settings else ''}{'; '.join(parts[:3])}{more}"

    def winners(self, label: str, moves: Sequence[Move], scope: Scope) -> str:
        own = [move for move in moves if _result(move.before) != _result(move.after)]
        alike = any(_brief(move.before) == _brief(move.after) for move in own)
        return f"{label}: {self.told(own, scope, _result if alike else _brief)}." if own else ""

    def wins(self, name: str, kernels: Collection[str], scope: Scope, gains: bool) -> str:
        """Where the kernels stopped winning and, if `gains` count, where they began to."""
        moves = self.moves(scope)
        lost = [m for m in moves if m.before.kernel in kernels and m.after.kernel not in kernels]
        won = [m for m in moves if m.after.kernel in kernels and m.before.kernel not in kernels]
        won = [move for move in won if move.before.status != "inexpressible"]
        if won and not gains and self.won_before(kernels, scope):
            won = []
        return self.winners(f"Where {name} wins changed", [*lost, *won], scope)

    def won_before(self, kernels: Collection[str], scope: Scope) -> bool:
        names = {device.name for device in scope.where.hardware}
        return any(
            scheme in (scope.schemes or [scheme]) and hardware in (names or [hardware])
            for kernel in kernels
            for scheme, hardware in self._old.wins(kernel)
        )

    def refused(self, kernels: Collection[str], scope: Scope) -> str:
        """Where a kernel won, and its own gates now turn the same machine away."""
        moves = [
            move
            for move in self.moves(scope)
            for candidate in move.after.candidates
            if candidate.kernel == move.before.kernel
            and candidate.kernel in kernels
            and candidate.verdict in ("refused", "crashes")
        ]
        return self.winners("Its gates now refuse where it won", moves, scope)

    def cost(self, kernels: Collection[str], scope: Scope) -> str:
        def kind(answer: Answer) -> str:
            return answer.cost.kind if answer.cost else ""

        moves = [m for m in self.moves(scope) if m.before.kernel == m.after.kernel in kernels]
        moves = [
            move for move in moves if kind(move.before) not in (kind(move.after), "unclassified")
        ]
        if not moves:
            return ""
        return f"The cost of {moves[0].after.kernel} changed: {self.told(moves, scope, kind)}."

    def lists(
        self, registries: Iterable[str], where: Where
    ) -> Iterator[tuple[str, list[str], list[str]]]:
        """The written lists that changed: a name for each, then and now."""
        for name in registries:
            old, new = self._old.registries.get(name), self._new.registries.get(name)
            for platform in {**old.platforms, **new.platforms} if old and new else ():
                assert old and new
                in_scope = platform in (where.platforms or [platform])
                if in_scope and old.order(platform) != new.order(platform):
                    yield f"{name} on {platform}", old.order(platform), new.order(platform)

    def registries_of(self, kernels: Iterable[str]) -> list[str]:
        own = (s.kernels[k] for k in kernels for s in (self._old, self._new) if k in s.kernels)
        return list(dict.fromkeys(name for kernel in own for name in kernel.registries))

    def swapped(self, groups: Sequence[Collection[str]], scope: Scope, tried: bool = True) -> str:
        """Kernels of two groups that changed places, as written or, with `tried`, at run time."""
        pairs = [pair for a, b in combinations(groups, 2) for pair in product(a, b)]
        kernels = [kernel for group in groups for kernel in group]
        for label, was, now in self.lists(self.registries_of(kernels), scope.where):
            if pair := _swap(pairs, was, now):
                return f"In {label}, {pair[0]} was ahead of {pair[1]}; now it is behind."
        for move in self.moves(scope) if tried else ():
            if pair := _swap(pairs, move.before.order, move.after.order):
                same = [
                    m for m in self.moves(scope) if _swap([pair], m.before.order, m.after.order)
                ]
                cells = cells_text(self._new, dict.fromkeys((m.scheme, m.hardware) for m in same))
                return (
                    f"For {cells}, {pair[0]} was tried before {pair[1]}; now it is tried after"
                    f"{_movers(move)}."
                )
        return ""

    def parted(self, ours: Collection[str], theirs: Collection[str], where: Where) -> str:
        """Neighbours in a list that no longer are."""

        def adjacent(order: list[str]) -> bool:
            pairs = [*pairwise(order), *pairwise(reversed(order))]
            return any(a in ours and b in theirs for a, b in pairs)

        for label, was, now in self.lists(self.registries_of(ours), where):
            if adjacent(was) and not adjacent(now):
                return f"{label} was {short_list(was)}; now it is {short_list(now)}."
        return ""

    def reordered(self, moves: Iterable[Move], scope: Scope) -> str:
        """Where the selector began or ceased to depart from the written order."""
        own = [m for m in moves if m.before.order and m.after.order and _reshuffled(m)]
        if not own:
            return ""
        first = [move for move in own if move.after.order == own[0].after.order]
        told = self.told(first, scope, lambda answer: short_list(answer.order))
        return f"The order in which kernels are tried changed{_movers(own[0])}: {told}."


def _swap(
    pairs: Iterable[tuple[str, str]], was: Sequence[str], now: Sequence[str]
) -> tuple[str, str] | None:
    for a, b in pairs:
        if a in was and b in was and a in now and b in now:
            ahead = was.index(a) < was.index(b)
            if ahead != (now.index(a) < now.index(b)):
                return (a, b) if ahead else (b, a)
    return None


def _reshuffled(move: Move) -> bool:
    was, now = move.before.order, move.after.order
    moved = move.before.reordered_by or move.after.reordered_by
    return bool(moved) and _swap(combinations(was, 2), was, now) is not None


def _movers(move: Move) -> str:
    names = [last_name(name) for name in move.after.reordered_by or move.before.reordered_by]
    return f" ({listing(names)})" if names else ""
