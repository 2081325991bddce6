"""What a clause is about: the hardware, formats, kernels and settings that it names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

from kbtrack.wiki.prose.hardware import Group, members_of, narrowed
from kbtrack.wiki.prose.lexicon import Named
from kbtrack.wiki.prose.settings import Setting
from kbtrack.wiki.prose.spans import Token, values_of
from kbtrack.wiki.prose.words import Model

DOMAINS = ("linear", "moe", "attention")
FIELD_OF = {
    "hardware": "hardware", "format": "formats", "kernel": "kernels", "registry": "registries",
    "model": "models", "loader": "loaders", **dict.fromkeys(DOMAINS, "domains"),
}  # fmt: skip


@dataclass(frozen=True)
class Topic:
    """A clause speaks of each entry of a list. Within an entry it may mean any member."""

    hardware: tuple[Group, ...] = ()
    formats: tuple[tuple[str, ...], ...] = ()
    """Each is the schemes that a format's words can mean."""
    kernels: tuple[Named, ...] = ()
    registries: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    models: tuple[Model, ...] = ()
    loaders: tuple[str, ...] = ()
    settings: tuple[Setting, ...] = ()

    def filled(self, outer: Topic, but: Iterable[str] = ()) -> Topic:
        """With what it leaves out taken from another. `but` names fields to leave alone."""
        names = {field.name for field in fields(self)} - {"settings", *but}
        return replace(self, **{n: getattr(outer, n) for n in names if not getattr(self, n)})

    def within(self, outer: Topic) -> Topic:
        """Under "Weight-only checkpoints", NVFP4 is its weight-only scheme."""
        wider = {scheme for schemes in outer.formats for scheme in schemes}
        formats = (tuple(s for s in own if s in wider) or own for own in self.formats)
        return replace(self, formats=tuple(formats))

    def under(self, settings: Iterable[Setting], surely: bool = True) -> Topic:
        """With more settings. One that may not apply can also be read as none."""
        added = [s if surely else (*s, {}) for s in settings if s not in self.settings]
        return replace(self, settings=(*self.settings, *added))

    def only(self, *names: str) -> Topic:
        return Topic(**{name: getattr(self, name) for name in names})


def _hardware(tokens: Sequence[Token]) -> tuple[Group, ...] | None:
    """Two names that are not in a list narrow each other, as in "NVIDIA GPUs from Turing on"."""
    named = [token.values for token in tokens if token.kind == "hardware"]
    named.sort(key=lambda groups: (len(members_of(groups)), groups[0].spelling is None))
    groups = list(named[0]) if named else []
    for wider in named[1:]:
        groups = narrowed(groups, members_of(wider))
    return tuple(groups) if groups or not named else None


def _formats(tokens: Sequence[Token]) -> tuple[tuple[str, ...], ...] | None:
    named = sorted((t.values for t in tokens if t.kind == "format"), key=len, reverse=True)
    formats = list(named[0]) if named else []
    for others in named[1:]:
        formats = [tuple(s for s in own if any(s in other for other in others)) for own in formats]
    return tuple(formats) if all(formats) else None


def topic_of(tokens: Sequence[Token]) -> Topic | None:
    """None if the names contradict each other."""
    hardware, formats = _hardware(tokens), _formats(tokens)
    if hardware is None or formats is None:
        return None
    return Topic(
        hardware=hardware,
        formats=formats,
        kernels=values_of(tokens, "kernel"),
        registries=values_of(tokens, "registry"),
        domains=tuple(dict.fromkeys(token.kind for token in tokens if token.kind in DOMAINS)),
        models=values_of(tokens, "model"),
        loaders=values_of(tokens, "loader"),
        settings=values_of(tokens, "setting"),
    )
