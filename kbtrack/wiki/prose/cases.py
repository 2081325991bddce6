"""The questions for a selector that a clause's topic can mean."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from kbtrack.selection.catalog import Hardware
from kbtrack.selection.records import LINEAR, domain_of, reroutes
from kbtrack.wiki.claims.writing import call
from kbtrack.wiki.prose import hardware
from kbtrack.wiki.prose.clauses import Clause
from kbtrack.wiki.prose.hardware import Group
from kbtrack.wiki.prose.lexicon import Lexicon, Named, fold
from kbtrack.wiki.prose.readings import Aspects, Reading
from kbtrack.wiki.prose.settings import Keywords, combinations
from kbtrack.wiki.prose.topic import Topic
from kbtrack.wiki.prose.words import Model, vocabulary

_OLDEST = 75
_OTHER_SOFTWARE = "no-nvcc"
"""A plain pip install. Nobody serves without vLLM's requirements, so `bare` is no fair reading."""


@dataclass(frozen=True)
class Case:
    scheme: str
    device: Hardware
    name: str
    """The hardware's name in a claim."""
    keywords: Keywords
    aspects: Aspects
    usual: bool = True

    @property
    def domain(self) -> str:
        return domain_of(self.scheme)

    def call(self, function: str) -> str:
        keywords = self.keywords
        if function == "loads":
            keywords = {name: value for name, value in keywords.items() if name == "loader"}
        return call(function, self.scheme, self.name, keywords=keywords)

    def reading(self, claim: str) -> Reading:
        return Reading(claim, self.aspects, self.usual)

    def varied(self, aspect: str, keyword: str, value: str, usual: bool) -> Case:
        aspects = tuple({**dict(self.aspects), aspect: value}.items())
        keywords = {**self.keywords, keyword: value}
        return replace(self, keywords=keywords, aspects=aspects, usual=self.usual and usual)


def usual_schemes(schemes: Sequence[str], domain: str) -> list[str]:
    own = [scheme for scheme in schemes if domain_of(scheme) == domain]
    return [scheme for scheme in own if scheme not in vocabulary().unusual_schemes] or own


def groups_of(lexicon: Lexicon, clause: Clause, served: bool = False) -> list[Group]:
    """The hardware that a clause speaks of, with "every" and "except" applied.

    With `served`, "every GPU" leaves out those that vLLM's images are not built for.
    """
    groups, left_out = list(clause.topic.hardware), hardware.members_of(clause.excepted.hardware)
    is_universal = bool(clause.kinds & {"everywhere", "nowhere"}) or clause.quantifies(
        "hardware", "hardware_noun"
    )
    if not groups and is_universal:
        # "Every GPU" is rarely meant of all vendors at once.
        platform = left_out[0].platform if left_out else "cuda"
        groups = [Group(platform, hardware.on_platform(lexicon.catalog, platform), "platform")]
    groups = hardware.narrowed(groups, left_out, keep=False)
    groups = hardware.one_by_one(groups) if is_universal else groups
    is_old = [
        g.extent != "named" and (g.members[-1].capability or _OLDEST) < _OLDEST for g in groups
    ]
    kept = [group for group, old in zip(groups, is_old, strict=True) if not (served and old)]
    return kept or groups


def _stated_domains(lexicon: Lexicon, topic: Topic) -> list[str]:
    """Those that its words, its flags or its kernels' names show."""
    keywords = {name for setting in topic.settings for choice in setting for name in choice}
    domains = lexicon.catalog.domain.values()
    by_flag = [
        domain.name
        for domain in domains
        if any([d.name for d in domains if k in d.parameters] == [domain.name] for k in keywords)
        and keywords - {"group_size"}
    ]
    by_kernel = [named.domain for named in topic.kernels if named.domain]
    by_flag += ["attention"] if "settings" in keywords else []
    return list(dict.fromkeys(by_kernel or topic.domains or by_flag))


def attention_schemes(kernels: Sequence[Named]) -> list[str]:
    """ "Attention" is the usual kind, unless the backend is one for another."""
    table = vocabulary().attention_schemes
    names = [fold(named.backend or named.typed) for named in kernels] or [""]
    return [next(scheme for part, scheme in table.items() if part in name) for name in names]


def _schemes(
    lexicon: Lexicon, topic: Topic, stated: str | None, named: Sequence[str], model: Model | None
) -> Iterator[tuple[str, bool]]:
    """Each scheme that is meant, and whether it is a usual meaning."""
    published = lexicon.schemes_matching(model.format) if model and model.format else ()
    if model and published and set(published) & set(named):
        named = published
    for domain in [stated] if stated else lexicon.catalog.domain:
        if domain == "attention":
            own = usual_schemes(named, domain)
            if not own and (stated or not named) and (model or not named):
                own = attention_schemes(topic.kernels)
                own = list(filter(None, [model.attention])) if model else own
        elif domain == LINEAR or not model or model.experts or stated:
            own = usual_schemes(named or published, domain)
            own = own if named or published else list(lexicon.catalog.schemes_of(domain))
        else:
            own = []
        is_aside = not stated and named and domain != LINEAR and not (model and model.experts)
        is_aside = is_aside and bool(usual_schemes(named, LINEAR))
        yield from ((s, not is_aside) for s in own if s in lexicon.snapshot.schemes)


def _fits(lexicon: Lexicon, domain: str, keywords: Keywords) -> bool:
    """A flag for one kind of layer says nothing of the others."""
    parameters = {name for each in lexicon.catalog.domain.values() for name in each.parameters}
    own = lexicon.catalog.domain[domain].parameters
    return all(name in own or name not in parameters for name in keywords if name != "dtype")


def cases_of(
    lexicon: Lexicon, topic: Topic, groups: Sequence[Group], others: bool = True
) -> Iterator[list[Case]]:
    """For each format and each group of hardware, the cases of which any may be meant.

    `others` adds the software and the layers that the sentence doesn't exclude.
    """
    domains: list[str | None] = [*_stated_domains(lexicon, topic)]
    models: list[Model | None] = [*topic.models]
    loaders: list[str | None] = [*topic.loaders]
    parts = product(domains or [None], topic.formats or [()], models or [None], loaders or [None])
    for (domain, named, model, loader), group in product(list(parts), groups):
        cases = [
            case
            for scheme, usual in _schemes(lexicon, topic, domain, named, model)
            if usual or others
            for device, keywords in product(group.members, combinations(topic.settings))
            for case in _variants(
                lexicon, _case(scheme, device, group, keywords, model, usual), loader, others
            )
        ]
        if group.extent in ("downward", "platform"):
            # Of a whole platform, nobody means the GPUs on which the checkpoint doesn't even load.
            loading = [case for case in cases if _loads(lexicon, case.scheme, case.device)]
            cases = loading or cases
        yield cases


def _case(
    scheme: str,
    device: Hardware,
    group: Group,
    keywords: Keywords,
    model: Model | None,
    usual: bool,
) -> Case:
    domain, name = domain_of(scheme), group.name_of(device)
    stated = repr(keywords)
    if model and model.experts and domain == "moe":
        keywords = {**keywords, "preset": model.experts}
    aspects = {"kind of layer": domain, "scheme": scheme.rpartition(":")[2], "GPU": name}
    aspects |= {"software": "default", "loader": "the others", "settings": stated}
    return Case(scheme, device, name, keywords, tuple(aspects.items()), usual)


def _loads(lexicon: Lexicon, scheme: str, device: Hardware) -> bool:
    """Experts come in the same checkpoint as linear layers, so they share its floor."""
    snapshot, linear = lexicon.snapshot, scheme.rpartition(":")[2]
    known = snapshot.hardware.get(device.name)
    capability = known.capability if known else device.capability
    if linear not in snapshot.schemes:
        return True
    return snapshot.admission(linear, capability).admitted is not False


def _variants(lexicon: Lexicon, case: Case, loader: str | None, others: bool) -> Iterator[Case]:
    snapshot, device = lexicon.snapshot, case.device
    if not _fits(lexicon, case.domain, case.keywords):
        return
    if not case.usual and not _loads(lexicon, case.scheme, device):
        return
    if loader and case.domain == LINEAR:
        case = case.varied("loader", "loader", loader, usual=True)
    yield case
    if not loader:
        for reroute in reroutes(snapshot.loaders, case.scheme, device.capability):
            yield case.varied("loader", "loader", reroute.loader, usual=True)
    if others and case.usual and "software" not in case.keywords:
        if device.platform == "cuda":
            yield case.varied("software", "software", _OTHER_SOFTWARE, usual=False)
        if any(name.endswith("_backend") for name in case.keywords):
            # Whoever asks for a backend has installed it.
            yield case.varied("software", "software", "full", usual=False)


def refuses_to_load(lexicon: Lexicon, case: Case) -> bool:
    return case.domain == LINEAR and not _loads(lexicon, case.scheme, case.device)
