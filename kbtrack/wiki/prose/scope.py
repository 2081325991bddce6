"""The hardware, the schemes and the settings to which a sentence limits itself."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kbtrack import devices
from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.snapshot.model import SchemeInfo

_Named = tuple[int, int, tuple[Hardware, ...]]
_PLATFORMS = re.compile(
    r"\b(?:(?P<cuda>cuda(?! graph| toolkit| 1\d)|nvidia)|(?P<rocm>rocm|amd(?!-))"
    r"|(?P<xpu>xpus?|intel gpus?|(?-i:Arc))|(?P<cpu>cpus?|x86|arm|avx\w*))\b",
    re.IGNORECASE,
)
_LINES = {
    r"(?:consumer|workstation|desktop|geforce|rtx)[ -]blackwell": "sm120 sm121",
    r"(?:data[ -]?cent(?:er|re)|server)[ -]blackwell": "sm100 sm103",
    r"radeons?": "RDNA",
    r"instincts?": "CDNA",
    r"amx|xeons?|(?:sapphire|emerald|granite) rapids": "cpu_amx",
    r"zen ?\d?|epycs?": "cpu_zen",
    r"intel(?! (?:gpu|cpu|xpu|xeon|amx|arc))": "xpu cpu_amx cpu_avx2",
    r"turing|ampere|ada|hopper|blackwell|volta": r"\0",
    r"[2-5]0[6-9]0(?=s?\b)": r"RTX \0",
}
"""Product lines and casual spellings, each with names that the device table knows."""
_LINE = re.compile("|".join(rf"\b({words})s?\b" for words in _LINES), re.IGNORECASE)
_CAPABILITY = re.compile(r"(?i:capability|\bcc)(?: of| is)? ?(?:[<>=≥≤]{1,2} ?)?(\d\d\d?)\b")
_UP_BEFORE = re.compile(r"(?:\b(?:from|since|at least|starting (?:at|with))|>=|≥) *\Z")
_ABOVE = re.compile(r"(?:\b(?:after|above|newer than|post-?)|(?<![-=])>) *\Z")
_BELOW = re.compile(r"(?:\b(?:before|below|under|older than|pre-?|sub-?)|<) *\Z")
_DOWN_BEFORE = re.compile(r"(?:\b(?:up to|at most)|<=|≤) *\Z")
_EXCEPT = re.compile(
    r"\b(?:except(?: on| for)?|other than|apart from|outside(?: of)?|non-"
    r"|(?:all|\w+thing|\w+where) but) *\Z"
)
_UP_AFTER = re.compile(r"\+| (?:up|onwards?)\b| (?:and|or) (?:up|above|later|newer|higher|more|be)")
_DOWN_AFTER = re.compile(r" (?:and|or) (?:below|earlier|older|lower)")
_THROUGH = re.compile(r" ?(?:-|–|—|\.\.|to|through|up to|thru) ?(?:the )?")
_FORMAT = re.compile(r"(?<![a-z0-9_])((?:nv|mx)?-?fp[468]|int[48]|wna16)(?![a-z0-9_])")
_VARIANT = re.compile(
    r"(?<![a-z0-9_])(w\d+a\d+|gptq|awq|block(?=\b|wise)|(?<=per[- ])(?:channel|tensor))"
)
_DESCRIBES_KERNEL = re.compile(r" (?:fallback|path|compute)")
_WEIGHT_ONLY = re.compile(r"weight-only (?:nv|mx)?fp\d")
_SETTING = re.compile(r"\b(VLLM_[A-Z0-9_]{1,80}) {0,2}= {0,2}['\"]?([\w,]{0,300}\w)")
_BACKEND = re.compile(r"linear[-_]backend[ =]{1,3}['\"]?([a-z0-9_]{1,40})")


@dataclass(frozen=True)
class Where:
    hardware: tuple[Hardware, ...] = ()
    """Empty if the sentence names none."""
    exact: frozenset[str] = frozenset()
    """Those named themselves, and not through a range or a platform."""
    whole: frozenset[str] = frozenset()
    """The platforms of which it also means the devices that the catalogue lacks."""
    spans: tuple[tuple[int, int], ...] = ()

    @property
    def platforms(self) -> set[str]:
        return {device.platform for device in self.hardware}

    def joined(self, other: Where) -> Where:
        hardware = tuple(dict.fromkeys([*self.hardware, *other.hardware]))
        return Where(hardware, self.exact | other.exact, self.whole | other.whole)


def _capabilities(catalog: Catalog, text: str, taken: list[_Named]) -> Iterable[_Named]:
    for found in _CAPABILITY.finditer(text):
        number = int(found[1])
        if 50 <= number < 160 and not any(a <= found.start(1) < b for a, b, _ in taken):
            device = catalog.hardware.get(f"sm{number}") or Hardware("cuda", f"sm{number}", number)
            yield *found.span(1), (device,)


def _lines(catalog: Catalog, text: str, taken: list[_Named]) -> Iterable[_Named]:
    for found in _LINE.finditer(text):
        own = found.lastindex or 1
        meant = list(_LINES.values())[own - 1].replace(r"\0", found[own].title())
        members = tuple(d for *_, named in devices.find_in_text(catalog, meant) for d in named)
        # "Radeon RX 7900" is a card, but "consumer Blackwell" is not all Blackwell.
        if members and not any(a <= found.start() < b or a == found.end() + 1 for a, b, _ in taken):
            yield *found.span(), members


def _bounds(text: str, named: _Named, following: _Named | None) -> tuple[int, int] | None:
    """The capabilities that the words around a name make of it."""
    start, end, members = named
    own = [device.capability for device in members if device.capability]
    before = text[max(0, start - 20) : start].lower()
    if not own:
        return None
    if following and _THROUGH.fullmatch(text, end, following[0]):
        return min(own), max(device.capability or 0 for device in following[2])
    if _DOWN_BEFORE.search(before) or _DOWN_AFTER.match(text, end):
        return 0, max(own)
    if _UP_BEFORE.search(before) or _UP_AFTER.match(text, end):
        return min(own), 999
    if _BELOW.search(before):
        return 0, min(own) - 1
    return (max(own) + 1, 999) if _ABOVE.search(before) else None


def find_hardware(catalog: Catalog, text: str) -> Where:
    named = devices.find_in_text(catalog, text)
    lines = list(_lines(catalog, text, named))
    named = [own for own in named if not any(a <= own[0] < b for a, b, _ in lines)]
    named = sorted(
        [*named, *lines, *_capabilities(catalog, text, named)], key=lambda found: found[0]
    )
    known = list(catalog.hardware.values())
    chosen: list[Hardware] = []
    left_out: list[Hardware] = []
    exact, whole = set[str](), set[str]()
    for found, following in zip(named, [*named[1:], None], strict=False):
        start, _, members = found
        if bounds := _bounds(text, found, following):
            chosen += [h for h in known if h.capability and bounds[0] <= h.capability <= bounds[1]]
            whole.update(["cuda"] if bounds[1] == 999 else [])
        elif _EXCEPT.search(text[max(0, start - 20) : start].lower()):
            left_out += members
        else:
            # A generation has members that nobody serves on; the catalogue has those that count.
            own = [device for device in members if device in known] or members
            chosen += own
            exact.update(device.name for device in own)
    narrower = {device.platform for device in chosen}
    words = [word for word in _PLATFORMS.finditer(text) if word.lastgroup not in narrower]
    platforms = {word.lastgroup or "" for word in words}
    if left_out and not chosen and not platforms:
        platforms = {device.platform for device in left_out}
    chosen += [device for device in known if device.platform in platforms]
    return Where(
        tuple(device for device in dict.fromkeys(chosen) if device not in left_out),
        frozenset(exact),
        frozenset(whole | platforms),
        (*((start, end) for start, end, _ in named), *(word.span() for word in words)),
    )


def _has_format(name: str, info: SchemeInfo, word: str) -> bool:
    leading = {name.split("_")[0], info.title.lower().partition(" ")[0]}
    if word == "wna16":
        return re.match(r"w\d+a16", name) is not None
    return word in leading or (word == "fp4" and name.split("_")[0].endswith(word))


def formats_in(text: str) -> list[str]:
    return _FORMAT.findall(text.lower())


def find_schemes(schemes: Mapping[str, SchemeInfo], text: str) -> tuple[str, ...]:
    """By their own names, or by a format with the words that tell its schemes apart."""
    text = text.lower()
    spelt = [name for name in schemes if "_" in name and name in text]
    formats = {word.replace("-", "") for word in formats_in(text)}
    variants = {
        found[1]
        for found in _VARIANT.finditer(text)
        if not (formats and _DESCRIBES_KERNEL.match(text, found.end()))
    }
    if not formats and (spelt or not variants):
        return tuple(spelt)
    if formats & {"nvfp4", "mxfp4"}:
        formats.discard("fp4")
    chosen: list[str] = []
    for word in sorted(formats):
        own = [name for name, info in schemes.items() if _has_format(name, info, word)]
        narrower = [name for name in own if variants.intersection(name.split("_"))]
        if _WEIGHT_ONLY.search(text):
            narrower += [name for name in own if schemes[name].weight_only]
        chosen += narrower or own
    variants |= {"w8a16"} if re.search(r"8-bit (?:gptq|awq)", text) else set()
    by_method = [name for name in schemes if variants & {"gptq", "awq"} & set(name.split("_"))]
    taken = {word for name in by_method for word in name.split("_")}
    widths = set() if formats else {word for word in variants - taken if word[0] == "w"}
    chosen += [*by_method, *(name for name in schemes if widths.intersection(name.split("_")))]
    return tuple(dict.fromkeys([*spelt, *chosen]))


@dataclass(frozen=True)
class Settings:
    env: tuple[tuple[str, str], ...] = ()
    backend: str | None = None

    def __bool__(self) -> bool:
        return bool(self.env or self.backend)

    @property
    def condition(self) -> str:
        return " and ".join(f"env({name!r}) == {value!r}" for name, value in self.env) or "True"

    def __str__(self) -> str:
        flag = [f"--linear-backend {self.backend}"] if self.backend else []
        return " ".join([*map("=".join, self.env), *flag])


def find_settings(text: str, backends: Iterable[str]) -> Settings:
    backend = next((name for name in _BACKEND.findall(text) if name in backends), None)
    return Settings(tuple(dict(_SETTING.findall(text)).items()), backend)
