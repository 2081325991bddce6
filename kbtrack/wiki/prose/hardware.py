"""The hardware that a sentence names: devices, generations, platforms and ranges of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kbtrack import devices
from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.wiki.prose.spans import Token

_CAPABILITY = re.compile(
    r"(?i:(?:compute )?capability|\bcc)(?: of| is|:)? *(?P<floor>>=|≥|at least)? *"
    r"(?P<number>\d\d?\.\d|\d\d\d?)\b(?!\.\d)"
)
_FLOOR_IS = re.compile(r"(?i)capability (?:of|for) [^.;,]{1,60} is ([5-9]\.?\d|1[0-2]\.?\d)\b")
_LOWER = {"from": 0, "newer_than": 1, "after": 1}
_UPPER = {"up_to": 0, "older_than": 1, "before": 1}
_NO_LIMIT = 999


@dataclass(frozen=True)
class Group:
    """Hardware that one name stands for. What is said of it may be meant of only some members."""

    label: str
    members: tuple[Hardware, ...]
    extent: Literal["named", "upward", "downward", "platform"] = "named"
    spelling: str | None = None
    """For one device: its name as written, which claims take too."""

    def name_of(self, device: Hardware) -> str:
        return self.spelling or device.name


def named_in(catalog: Catalog, text: str) -> Iterator[Token]:
    lower = text.lower()
    for match in _CAPABILITY.finditer(text) if "capability" in lower or "cc" in lower else ():
        capability = int(match["number"].replace(".", ""))
        if 50 <= capability < 160:
            device = catalog.find_hardware(f"sm{capability}")
            groups = [Group(device.name, (device,))]
            groups = _span(catalog, capability, _NO_LIMIT, match[0]) if match["floor"] else groups
            yield Token("hardware", *match.span(), match[0], tuple(groups))
    for match in _FLOOR_IS.finditer(text) if "capability" in lower else ():
        device = catalog.find_hardware(f"sm{match[1].replace('.', '')}")
        yield Token("hardware", *match.span(1), match[1], (Group(device.name, (device,)),))
    for start, end, members in devices.find_in_text(catalog, text):
        name = " ".join(text[start:end].split())
        end += text[end : end + 1] == "s"
        count = re.search(r"\b\d{1,3} ?[x×] ?\Z", text[max(0, start - 6) : start])
        start -= len(count[0]) if count else 0
        spelling = name if len(members) == 1 else None
        group = Group(name, _usual(catalog, members), spelling=spelling)
        yield Token("hardware", start, end, name, (group,))


def _usual(catalog: Catalog, members: Sequence[Hardware]) -> tuple[Hardware, ...]:
    """A generation has members that nobody serves on. The catalogue has those that count."""
    return tuple([device for device in members if device.name in catalog.hardware] or members)


def product_line(catalog: Catalog, label: str, names: str) -> Group:
    members = [device for *_, named in devices.find_in_text(catalog, names) for device in named]
    return Group(label, _usual(catalog, members))


def on_platform(catalog: Catalog, platform: str) -> tuple[Hardware, ...]:
    return tuple(device for device in catalog.hardware.values() if device.platform == platform)


def _span(catalog: Catalog, low: int, high: int, label: str) -> list[Group]:
    """A range is about each generation in it, unless it is open towards old hardware."""
    inside = [d for d in on_platform(catalog, "cuda") if low <= (d.capability or 0) <= high]
    if not low:
        return [Group(label, tuple(inside), "downward")] if inside else []
    generations: dict[int, list[Hardware]] = {}
    for device in inside:
        generations.setdefault(min((device.capability or 0) // 10, 10), []).append(device)
    extent: Literal["upward", "named"] = "upward" if high == _NO_LIMIT else "named"
    return [Group(label, tuple(members), extent) for members in generations.values()]


def members_of(groups: Iterable[Group]) -> list[Hardware]:
    return list(dict.fromkeys(device for group in groups for device in group.members))


def _capabilities(token: Token) -> list[int]:
    members = members_of(token.values) if token.kind == "hardware" else []
    is_platform = members and token.values[0].extent == "platform"
    return [] if is_platform else [d.capability for d in members if d.capability]


def with_ranges(catalog: Catalog, text: str, tokens: list[Token]) -> list[Token]:
    """Joins names with the words around them, as in "Turing through Ada" and "pre-Hopper"."""
    done: list[Token] = []
    rest = tokens[::-1]
    while rest:
        token = rest.pop()
        if token.kind != "hardware" or not (own := _capabilities(token)):
            done.append(token)
            continue
        lead = len(done) - 1 - (len(done) > 1 and done[-1].text.lower() in ("a", "an", "the"))
        before = done[lead].kind if done and _bounds_hardware(done[lead]) else ""
        while len(rest) > 1 and rest[-1].kind == "hardware_noun" and rest[-2].kind == "and_newer":
            rest.pop()
        after = rest[-1] if rest else token
        ahead = [t for t in rest[-2:-4:-1] if t.text.lower() not in ("a", "an", "the")][:1]
        joins = after.kind in ("through", "up_to") or after.text in ("to", "-", "–")
        joins = joins or (before == "between" and after.kind == "and")
        first = done[lead] if before else token
        if ahead and joins and (upper := _capabilities(ahead[0])):
            last, bounds = ahead[0], (min(own), max(upper))
        elif rest and after.kind == "hardware" and text[token.end : after.start] == "-":
            last, bounds = after, (min(own), max(_capabilities(after), default=0))
        elif after.kind == "and_newer" or (before == "from" and after.kind == "on" and not ahead):
            last, bounds = after, (min(own), _NO_LIMIT)
        elif after.kind == "and_older":
            last, bounds = after, (0, max(own))
        elif before in _LOWER:
            last, bounds = token, (max(own) + 1 if _LOWER[before] else min(own), _NO_LIMIT)
        elif before in _UPPER:
            last, bounds = token, (0, min(own) - 1 if _UPPER[before] else max(own))
        else:
            done.append(token)
            continue
        while rest and rest[-1].start < last.end:
            rest.pop()
        del done[lead if before else len(done) :]
        label = text[first.start : last.end]
        groups = tuple(_span(catalog, *bounds, label))
        done.append(
            Token("hardware" if groups else "unknown", first.start, last.end, label, groups)
        )
    return done


def _bounds_hardware(token: Token) -> bool:
    if token.kind in ("before", "after"):  # "Above" is early in a list, and late among GPUs.
        return token.text.lower() in ("before", "prior to", "after", "later than", "earlier than")
    return token.kind in (*_LOWER, *_UPPER, "between")


def narrowed(groups: Sequence[Group], to: Iterable[Hardware], keep: bool = True) -> list[Group]:
    """With only the members that are among some devices, or only those that are not."""
    listed = set(to)
    kept = (
        replace(g, members=tuple(d for d in g.members if (d in listed) is keep)) for g in groups
    )
    return [group for group in kept if group.members]


def one_by_one(groups: Iterable[Group]) -> list[Group]:
    return [replace(group, members=(device,)) for group in groups for device in group.members]


def outside(catalog: Catalog, groups: Sequence[Group], older_only: bool = False) -> list[Group]:
    """What "only on these" rules out, one device in each group.

    Whoever names NVIDIA GPUs compares them with NVIDIA's, and may let a product stand for its
    generation.
    """
    members = members_of(groups)
    platforms = {device.platform for device in members}
    if all(group.extent == "platform" for group in groups):
        others = [d for d in catalog.hardware.values() if d.platform not in platforms]
    else:
        products = members_of(g for g in groups if g.spelling and g.spelling[:2].lower() != "sm")
        alike = {device.capability // 10 for device in products if device.capability}
        lowest = min(device.capability or _NO_LIMIT for device in members)
        others = [
            device
            for device in catalog.hardware.values()
            if device.platform in platforms
            and device not in members
            and not (older_only and (device.capability or _NO_LIMIT) >= lowest)
            and (older_only or (device.capability or 0) // 10 not in alike)
        ]
    return [Group(device.name, (device,)) for device in others]
