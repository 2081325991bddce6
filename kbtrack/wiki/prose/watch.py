"""Watches the exact names of kernels, backends and registries in words that are no claim."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from kbtrack.conditions.condition import LAYER, Condition
from kbtrack.selection.records import LINEAR, Answer
from kbtrack.snapshot.names import cells_text
from kbtrack.support.words import listing
from kbtrack.wiki.prose.cases import attention_schemes
from kbtrack.wiki.prose.hardware import members_of
from kbtrack.wiki.prose.lexicon import Lexicon, Named
from kbtrack.wiki.prose.model import Fix, Item
from kbtrack.wiki.prose.phrases import COSTS, PLACES
from kbtrack.wiki.prose.spans import Token, kinds_of, values_of
from kbtrack.wiki.prose.topic import Topic
from kbtrack.workspace.revision import Revision

if TYPE_CHECKING:
    from kbtrack.drift.diff import Change, Diff

_UNSPECIFIC = "unspecific"
"""Stands among the kinds of a sentence that doesn't tell which side of a kernel it rests on."""
_OF_GATES = frozenset(
    {_UNSPECIFIC, "requires", "supports", "accepts", "fails", "minimum", "runs", "only", "can"}
    | {"gate", "gated", "ungated", "inspects", "unconditional"}
)
_OF_WINS = frozenset(
    {_UNSPECIFIC, "selects", "selected", "choice", "fallback", "prefers", "runs", ":", *COSTS}
)
_OF_ORDER = PLACES | {"order", "tried", "position", "opens"}


@dataclass(frozen=True)
class _Scope:
    """What a sentence says of a name, as far as single words tell."""

    kinds: frozenset[str]
    words: frozenset[str]
    devices: frozenset[str]
    platforms: frozenset[str]
    schemes: frozenset[str]
    names_gpu: bool

    def reaches(self, change: Change) -> bool:
        return not (
            self.platforms and change.platforms and self.platforms.isdisjoint(change.platforms)
        )


class _Move(NamedTuple):
    scheme: str
    hardware: str
    kernel: str
    """The former winner, by its present name."""
    backend: str | None
    after: Answer


def _scope(tokens: Sequence[Token], around: Topic) -> _Scope:
    groups = values_of(tokens, "hardware") or around.hardware
    narrower = [group for group in groups if group.extent != "platform"]
    devices = members_of(narrower or groups)
    texts = (token.text.lower().replace("_", " ").split() for token in tokens)
    kinds = kinds_of(tokens)
    if not kinds & (_OF_GATES | _OF_WINS | _OF_ORDER) - {":"}:
        kinds |= {_UNSPECIFIC}
    return _Scope(
        kinds,
        frozenset(word.rstrip("s") for text in texts for word in text),
        frozenset(device.name for device in devices),
        frozenset(device.platform for device in devices),
        frozenset(scheme for schemes in values_of(tokens, "format") for scheme in schemes),
        bool(narrower),
    )


def _told(change: Change) -> str:
    place = change.new_place or change.old_place
    where = f" ({place.file}:{place.line})" if place else ""
    example = f" For example: {change.example}." if change.example else ""
    return f"{change.summary.rstrip('.')}{where}.{example}"


class Watcher:
    def __init__(self, lexicon: Lexicon, stamp: Revision, revision: Revision) -> None:
        self._lexicon, self._stamp, self._revision = lexicon, stamp, revision

    @cached_property
    def _diff(self) -> Diff:
        from kbtrack.drift.diff import untried_diff

        return untried_diff(self._stamp, self._revision)

    @cached_property
    def _lists(self) -> list[Change]:
        from kbtrack.drift.diff import list_changes_between

        return list_changes_between(self._stamp, self._revision)

    @cached_property
    def _moves(self) -> list[_Move]:
        """The usual cases that get another kernel. A diff is needed only for their causes."""
        from kbtrack.drift.diff import renames_between

        then, now = self._stamp.snapshot, self._revision.snapshot
        renames, moves = renames_between(self._stamp, self._revision), []
        for (scheme, hardware, software), after in now.outcomes.items():
            before = then.outcomes.get((scheme, hardware, software))
            if software != "default" or not (before and before.kernel):
                continue
            kernel = renames.get(before.kernel, before.kernel)
            is_lost = kernel != after.kernel and after.status != "unknown"
            if is_lost and now.admitted(scheme, hardware) is not False:
                moves.append(_Move(scheme, hardware, kernel, before.backend, after))
        return moves

    @cached_property
    def _causes(self) -> dict[tuple[str, str], str]:
        usual = (move for move in self._diff.outcomes if move.software == "default")
        return {(move.scheme, move.hardware): move.cause for move in usual}

    def items(self, names: Sequence[Token], tokens: Sequence[Token], around: Topic) -> list[Item]:
        """For the exact names of one sentence."""
        scope, flagged = _scope(tokens, around), []
        for token in names if self._stamp is not self._revision else ():
            item = self._lost(token) or self._changed(token, scope)
            flagged += [item] if item else []
        if flagged:
            return list({item.evidence: item for item in flagged}.values())
        typed = listing(list(dict.fromkeys(token.text for token in names)), most=3)
        evidence = f"Not checked. No change to {typed} since {self._stamp.name} touches it."
        return [Item("holds", "unchanged", evidence, None, names[0].start, names[-1].end)]

    def _lost(self, token: Token) -> Item | None:
        """A name that the stamp has and the revision lacks."""
        now, value = self._revision.snapshot, token.values[0]
        names = [value] if token.kind == "registry" else value.classes
        if any(name in now.kernels or name in now.registries for name in names):
            return None
        if token.kind == "kernel" and self._lexicon.kernels[names[0]].domain not in now.domains:
            return None
        from kbtrack.drift.diff import may_hide, renames_between

        span = token.start, token.end
        if heir := renames_between(self._stamp, self._revision).get(names[0]):
            evidence = f"{names[0]} is named {heir} at {self._revision.name}. Write the new name."
            fix = Fix(*span, heir) if token.text == names[0] else None
            return Item("review", "unchanged", evidence, None, *span, fix)
        if lost := may_hide(self._stamp.snapshot, now, names, names):
            evidence = f"kbtrack has lost track at {lost.file}:{lost.line}: {lost.reason}"
            return Item("unknown", "unchanged", evidence, None, *span)
        evidence = f"vLLM {self._stamp.name} had {token.text}, and {self._revision.name} has not."
        return Item("review", "unchanged", evidence, None, *span)

    def _changed(self, token: Token, scope: _Scope) -> Item | None:
        if token.kind == "registry":
            told = list(self._list_changes(token.values[0], scope))
        else:
            named: Named = token.values[0]
            told = list(self._lost_wins(named, scope))
            for name in named.classes:
                told += self._gate_changes(name, scope)
                told += self._list_changes(name, scope) if scope.kinds & _OF_ORDER else ()
        if not told:
            return None
        evidence = " ".join([f"Since {self._stamp.name}:", *dict.fromkeys(told)])
        return Item("review", "unchanged", evidence, None, token.start, token.end)

    def _list_changes(self, name: str, scope: _Scope) -> Iterator[str]:
        is_registry = name in self._lexicon.registries
        if not is_registry or scope.kinds & (_OF_ORDER | {"kernel", "brackets"}):
            yield from (_told(c) for c in self._lists if c.names(name) and scope.reaches(c))

    def _lost_wins(self, named: Named, scope: _Scope) -> Iterator[str]:
        """The cases in which it was selected and no longer is."""
        # A backend wins in so many cases that the sentence must say on which GPU.
        if not scope.kinds & _OF_WINS or (named.domain != LINEAR and not scope.names_gpu):
            return
        schemes = set(scope.schemes)
        if named.domain == "attention" and not any(s.startswith("attention:") for s in schemes):
            schemes = set(attention_schemes([named]))
        lost: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for scheme, hardware, kernel, backend, after in self._moves:
            was, now = (backend, after.backend) if named.backend else (kernel, after.kernel)
            if (
                kernel in named.classes
                and was == (named.backend or was) != now
                and hardware in (scope.devices or {hardware})
                and scheme in (schemes or {scheme})
            ):
                cells = lost.setdefault((now or "nothing", self._causes[scheme, hardware]), [])
                cells.append((scheme, hardware))
        for (winner, cause), cells in lost.items():
            where = cells_text(self._revision.snapshot, cells)
            yield f"{where} got {named.typed}, and now gets {winner}: {cause.rstrip('.')}."

    def _gate_changes(self, name: str, scope: _Scope) -> Iterator[str]:
        from kbtrack.drift.diff import ConditionChange, DefinitionChange

        then, now = (r.snapshot.kernels.get(name) for r in (self._stamp, self._revision))
        if not (
            then and now and scope.kinds & _OF_GATES - ({_UNSPECIFIC} if now.backends else set())
        ):
            return
        checks = set(Condition(then.condition).checks) ^ set(Condition(now.condition).checks)
        facts = {fact for check in checks for fact in check.facts}
        # A test of the layer or the software matters only to a sentence that speaks of it.
        spoken = [
            f for f in facts if scope.words & set(f.name.lower().split("_")) - {"use", "vllm"}
        ]
        of_hardware = {f.kind for f in facts} & {"platform", "device", "cpu_feature"}
        is_about_layer = not of_hardware or all(fact.kind in LAYER for fact in facts)
        if not spoken and (is_about_layer or then.machine_condition == now.machine_condition):
            return
        for change in self._diff.changes_to(name):
            is_gate = isinstance(change, ConditionChange | DefinitionChange)
            if is_gate and change.behavioural and scope.reaches(change):
                yield _told(change)
