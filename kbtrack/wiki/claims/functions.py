"""The functions of the language, at one revision."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from kbtrack.selection.records import LINEAR, Registry
from kbtrack.support.errors import InputError, KbtrackError, SourceError
from kbtrack.wiki.claims import constants, gates, outcomes
from kbtrack.wiki.claims.memory import recall
from kbtrack.wiki.claims.names import Names
from kbtrack.wiki.claims.results import NEEDS_SOURCE, Mistyped, NoValue, Undecided
from kbtrack.wiki.claims.syntax import NOT_TEXT
from kbtrack.wiki.claims.values import Fact, Name, Value, shown
from kbtrack.workspace.revision import Revision

if TYPE_CHECKING:
    from kbtrack.deployments.records import CheckpointReport

_FROM_THE_SNAPSHOT = ("order", "ungated", "gated", "kernels", "hardware")
Deployed = Callable[[str, Revision], "CheckpointReport"]


class Stamp(NamedTuple):
    """The revision that a note was verified at. Few claims need it, and it may not be at hand."""

    name: str
    open: Callable[[], Revision]


class Functions:
    def __init__(self, names: Names, stamp: Stamp | None, deployed: Deployed) -> None:
        self._names, self._revision = names, names.revision
        self._stamp, self._deployed = stamp, deployed
        self._outcomes, self._gates = outcomes.Outcomes(names), gates.Gates(names)
        self._known: dict[str, Fact | KbtrackError] = {}

    def is_costly(self, name: str, given: Mapping[str, Value]) -> bool:
        """Whether a call may need more than the snapshot."""
        if name in outcomes.FUNCTIONS:
            return not outcomes.is_recorded(self._revision, given)
        return name not in _FROM_THE_SNAPSHOT

    def call(self, name: str, given: Mapping[str, Value], key: str) -> Fact:
        if key not in self._known:
            try:
                self._known[key] = self._call(name, given)
            except (Mistyped, NoValue, Undecided) as error:
                self._known[key] = error
            except SourceError as error:
                self._known[key] = Undecided(f"{name} {NEEDS_SOURCE}. {error}")
            except InputError as error:
                self._known[key] = Mistyped(str(error))
        fact = self._known[key]
        if isinstance(fact, KbtrackError):
            raise fact.with_traceback(None)
        return fact

    def _call(self, name: str, given: Mapping[str, Value]) -> Fact:
        for key, value in given.items():
            if key == "kernel" and value is None:
                raise NoValue(f"{name} has no kernel to look at, since the selector refuses.")
            if key not in NOT_TEXT and not isinstance(value, str):
                raise Mistyped(f"The {key} of {name} is text in quotes, not {shown(value)}.")
        given = {k: str(value) if isinstance(value, Name) else value for k, value in given.items()}
        if name in outcomes.FUNCTIONS:
            return self._outcomes.call(name, given)
        function: Callable[..., Fact] = (
            getattr(self._gates, name) if name in gates.FUNCTIONS else getattr(self, f"_{name}")
        )
        return function(**given)

    def _whole(self, name: str) -> Registry:
        registry, (registries, unfollowed) = self._names.registry(name), self._names.registries
        others = registries.keys() - {registry.name}
        gaps = [
            unknown
            for unknown in unfollowed
            if unknown.fact == registry.name
            or (unknown.file == registry.file and unknown.fact not in others)
        ]
        if gaps:
            raise Undecided(f"{registry.name} could not be read whole: {outcomes.places(gaps)}.")
        return registry

    def _order(self, registry: str, platform: str) -> Fact:
        whole, platform = self._whole(registry), self._names.platform(platform)
        entries = whole.platforms.get(platform, ())
        where = f"{whole.file}:{entries[0].line if entries else whole.line}"
        listed = ", ".join(whole.order(platform)) or "nothing"
        plain = f"On {platform}, {whole.name} lists {listed} ({where})."
        return Fact(self._names.names_of(whole.order(platform)), "", plain)

    def _ungated(self, registry: str, platform: str | None = None) -> Fact:
        whole = self._whole(registry)
        names = dict.fromkeys(
            kernel.name
            for listed_on in ([self._names.platform(platform)] if platform else whole.platforms)
            for kernel in map(self._names.kernel, whole.order(listed_on))
            if gates.is_ungated(kernel, listed_on)
        )
        scope = f"{whole.name} ({whole.file}:{whole.line})" + f" on {platform}" * bool(platform)
        plain = f"The ungated kernels of {scope} are: {', '.join(names) or 'none'}."
        return Fact(self._names.names_of(names), "", plain)

    def _kernels(self, glob: str) -> Fact:
        return Fact(self._names.names_of(self._names.kernels_matching(glob)))

    def _hardware(self, glob: str) -> Fact:
        return Fact(self._names.hardware_matching(glob))

    def _constant(self, name: str) -> Fact:
        constant = constants.lookup(self._revision, name)
        where = f"{constant.file}:{constant.line}"
        return Fact(constant.value, where, f"{name} is {shown(constant.value)} ({where}).")

    def _says(self, symbol: str, text: str) -> Fact:
        def work() -> tuple[bool, str]:
            from kbtrack.wiki.claims.texts import says

            return says(self._revision, symbol, text)

        return Fact(*recall(self._revision, ("says", symbol, text), work, tuple[bool, str]))

    def _unchanged(self, dotted_name: str) -> Fact:
        if self._stamp is None:
            raise Undecided("unchanged compares with the note's stamp, and it has none.")
        then = self._stamp.open()

        def work() -> tuple[bool, str]:
            from kbtrack.wiki.claims.closure import unchanged

            return unchanged(dotted_name, then, self._revision)

        question = "unchanged", dotted_name, then.id
        return Fact(*recall(self._revision, question, work, tuple[bool, str]))

    def _starts(self, deployment: str) -> Fact:
        report = self._deployed(deployment, self._revision)
        if report.loads is None:
            raise Undecided(f"Whether {deployment} starts is unknown. {report.summary}")
        return Fact(report.loads, report.summary.rstrip("."))

    def _uses(self, deployment: str, layer: str = LINEAR) -> Fact:
        report = self._deployed(deployment, self._revision)
        if report.loads is False:
            return Fact((), report.summary.rstrip("."))
        if report.choices(layer) is None:
            raise Undecided(f"What {deployment} gets for {layer} is not known. {report.summary}")
        chosen = {(each.kernel, each.backend): None for each in report.domains[layer]}
        return Fact(tuple(self._names.name_of(k, layer, backend) for k, backend in chosen if k))
