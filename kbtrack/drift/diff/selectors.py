"""Changes to the selectors: the code that orders the kernels and asks their gates."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.pairs import Pair, Pairs
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import with_uses


class SelectorChange(Change, frozen=True, kw_only=True, tag="selector"):
    """A part of a selector, or a method of the kernels that it starts or stops asking."""

    before: str | None = None
    after: str | None = None
    methods: list[str] = []
    """The methods that it starts or stops asking."""
    setting: str | None = None
    """The flag or variable under which it shows, if the usual outcomes don't show it."""

    @property
    def is_doubtful(self) -> bool:
        """Whether it is rewritten code for which no difference is known."""
        return self.behavioural is None and not self.kernels


def selector_definitions(snapshot: Snapshot) -> set[str]:
    """What the selectors run, apart from the gates and the registries."""
    registries, definitions = snapshot.registries.values(), snapshot.definitions
    lists = {answer.definitions for answer in snapshot.outcomes.values()}
    names = set[str]().union(*lists, *(registry.selectors for registry in registries))
    policies = {name for kernel in snapshot.kernels.values() for name in kernel.policies.values()}
    # Flags reach parts of a selector's own module that no outcome does.
    entries = {scheme.selector for scheme in snapshot.schemes.values()}
    homes = {d.file for d in definitions.values() if d.short in entries}
    homes.update(registry.file for registry in registries)
    at_home = (name for name in names if name in definitions and definitions[name].file in homes)
    names |= with_uses(snapshot, (*at_home, *policies))
    fixed = (registry for registry in registries if not snapshot.varies(registry.name))
    return names - {registry.definition for registry in fixed}


def rewritten_selectors(
    old: Snapshot,
    new: Snapshot,
    pairs: Pairs,
    explained: Collection[Pair],
    examples: Mapping[Pair, str],
) -> dict[Pair, SelectorChange]:
    """`examples` holds the definitions that are known to have changed an outcome."""
    in_selectors = set(pairs.of(selector_definitions(old), selector_definitions(new)))
    changes = {}
    for pair in (pair for pair in pairs.all() if pair not in explained):
        if pair in examples:
            verb = "changed" if pair.rewritten else "is new" if pair.new else "is gone"
            summary = f"{pair.name} {verb}"
            changes[pair] = pair.change(SelectorChange, True, summary, example=examples[pair])
        elif pair in in_selectors and pair.may_matter:
            summary = f"{pair.name} changed, but no machine was found that can tell"
            changes[pair] = pair.change(SelectorChange, None, summary)
    return changes


def overridden_policies(old: Snapshot, new: Snapshot) -> Iterator[SelectorChange]:
    """Methods that count under a flag, and that a kernel now takes from another class."""
    moves = dict.fromkeys(
        (old.kernels[name].policies[method], definition, kernel.domain)
        for name, kernel in new.kernels.items()
        for method, definition in kernel.policies.items()
        if name in old.kernels and old.kernels[name].policies.get(method, definition) != definition
    )
    for was, now, domain in moves:
        pair = Pair(old.definitions.get(was), new.definitions.get(now), (domain,))
        if pair.rewritten and (was in new.definitions or now in old.definitions):
            summary = f"{pair.name} is asked anew, but no machine was found that can tell"
            yield pair.change(SelectorChange, None, summary)


def idle_gates(old: Snapshot, new: Snapshot, changes: Sequence[Change]) -> Iterator[SelectorChange]:
    """Methods that the selectors start or stop asking, without any condition changing."""
    was, now = (
        {(g.method, k.domain) for k in s.kernels.values() for g in k.gates} for s in (old, new)
    )
    told = {method for c in changes if isinstance(c, SelectorChange) for method in c.methods}
    for method, domain in sorted(was ^ now):
        if method not in told:
            when = "now" if (method, domain) in now else "no longer"
            yield SelectorChange(
                subject=method,
                behavioural=False,
                summary=f"The selectors {when} ask {method}; no kernel's condition changed",
                domains=[domain],
                methods=[method],
            )
