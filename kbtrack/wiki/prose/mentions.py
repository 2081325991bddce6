"""Finds the names of code in a sentence."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.lexicon import Lexicon, core, kind_of, last_name, stem
from kbtrack.wiki.prose.model import Kind, Span
from kbtrack.wiki.prose.text import blank

LONGEST_NAME = 200
_TOKEN = re.compile(r"[\w*]+(?:\.[\w*]+)*")
_PATH_LIKE = re.compile(r"[\w./*-]+")
_PATH = re.compile(r"(?:\.{0,3}/)?([\w./*-]+\.(?:py|cu|cpp)|(?:vllm|csrc)/[\w./*-]*[\w/*])\.?")
_NEXT_WORD = re.compile(r"(?:'s )?[ -]?(?<=[ -])([A-Za-z]\w{1,20})")
_AS_PACKAGE_BEFORE = re.compile(
    r"\b(?:install\w*|import\w*|upgrad\w+|without|(?:requir|need)\w*(?: only)?) +\Z", re.IGNORECASE
)
_AS_PACKAGE_AFTER = re.compile(
    r"'s (?!(?:\S+ ){0,3}kernels?\b)"
    r"| +(?:(?:is |isn't |not |be )*(?:installed|importable|missing|present)"
    r"|package|library|wheel|version|v?\d+\.\d|JIT)",
    re.IGNORECASE,
)
_AS_KERNEL_AFTER = re.compile(r"(?: +\S+)? +(?:kernels?|fallbacks?|paths?|backends?)\b| *(?:\||\Z)")
_LOOKS_LIKE_CODE = re.compile(
    r"[A-Z]\w{2,}[a-z0-9]Kernel|_?[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|_?[a-z][a-z0-9]*(?:_[a-z0-9]+)+"
)


@dataclass(frozen=True, slots=True)
class Ref:
    """A place in a sentence, and what it stands for."""

    kind: Kind
    names: tuple[str, ...]
    """Empty for a word that looks like a name from code, but that no snapshot knows."""
    typed: str
    start: int
    end: int
    loose: bool = False
    """It may be meant more generally, as a family's name is. Only some wordings watch it."""
    misspelt: bool = False

    @property
    def span(self) -> Span:
        return self.start, self.end


def find_refs(lexicon: Lexicon, text: str, packages: Collection[str]) -> list[Ref]:
    """`packages` are the stems of those whose name is also a family's."""
    paths = list(_paths(text)) if "/" in text or ".py" in text or ".c" in text else []
    text = blank(text, (ref.span for ref in paths))
    found: list[Ref] = []
    for token in _TOKEN.finditer(text):
        if len(token[0]) <= LONGEST_NAME and not (found and token.start() < found[-1].end):
            previous = found[-1] if found else None
            found += _slashed(lexicon, token, previous) or _token(lexicon, token, packages)
    if any(ref.kind == "kernel" and not ref.loose for ref in found):  # Then these are packages.
        found = [ref for ref in found if not (ref.loose and ref.typed in packages)]
    return sorted([*paths, *found], key=lambda ref: ref.start)


def _paths(text: str) -> Iterator[Ref]:
    for word in _PATH_LIKE.finditer(text):
        if len(word[0]) <= LONGEST_NAME and (path := _PATH.fullmatch(word[0])):
            start = word.start()
            yield Ref("path", (path[1],), path[1], start + path.start(1), start + path.end(1))


def _slashed(lexicon: Lexicon, token: re.Match[str], previous: Ref | None) -> list[Ref]:
    """The `B` of `A/B`, where it leaves out the beginning that it shares with `A`."""
    if (
        not previous
        or previous.kind != "kernel"
        or token.string[previous.end : token.start()] != "/"
    ):
        return []
    if not previous.names or lexicon.kernel(token[0]) in (
        token[0],
        lexicon.stems.get(stem(token[0]), ""),
    ):
        return []
    shared = previous.typed if previous.loose else previous.names[0]
    for length in range(len(shared), 2, -1):
        name = lexicon.stems.get(stem(shared[:length] + token[0]))
        if name and name != previous.names[0] and stem(token[0]) not in lexicon.families:
            return [Ref("kernel", (name,), token[0], *token.span())]
    return []


def _token(lexicon: Lexicon, token: re.Match[str], packages: Collection[str]) -> list[Ref]:
    typed, start = token[0], token.start()
    if "*" in typed:
        return _glob(lexicon, typed, start)
    if "." in typed:
        return _dotted(lexicon, typed, start)
    if "_" in typed and typed in lexicon.new.backends and typed.replace("_", "") not in packages:
        names = tuple(lexicon.families.get(stem(typed), ()))
        return [Ref("kernel", names, typed, *token.span(), loose=True)] if names else []
    if "_" not in typed and (family := _family(lexicon, token)):
        return [] if _is_package(family, token.string, packages) else [family]
    return _name(lexicon, typed, start)


def _family(lexicon: Lexicon, token: re.Match[str]) -> Ref | None:
    """The longest run of words that names a family, as `FlashInfer TRT-LLM` does."""
    text, ends = token.string, [token.end()]
    if token[0] in lexicon.kernels or token[0].endswith("Kernel"):
        return None
    if token[0] not in ("FI", "PyTorch") and token[0].lower() not in lexicon.beginnings:
        return None
    while len(ends) < 4 and (word := _NEXT_WORD.match(text, ends[-1])):
        if not stem(word[1]):
            break
        ends.append(word.end())
    for end in reversed(ends):
        typed = text[token.start() : end]
        if names := lexicon.families.get(stem(typed)):
            return Ref("kernel", tuple(names), typed, token.start(), end, loose=True)
    return None


def _is_package(ref: Ref, text: str, packages: Collection[str]) -> bool:
    if ref.typed in ("torch", "PyTorch"):
        return not _AS_KERNEL_AFTER.match(text, ref.end)
    if not text[: ref.start].strip() and wording.WINS.search(text, ref.end):
        return False  # "Humming is installed, but never picked."
    before = text[max(0, ref.start - 24) : ref.start]
    return stem(ref.typed) in packages and bool(
        _AS_PACKAGE_BEFORE.search(before) or _AS_PACKAGE_AFTER.match(text, ref.end)
    )


def _glob(lexicon: Lexicon, typed: str, start: int) -> list[Ref]:
    pattern, end = last_name(typed), start + len(typed)
    if len(pattern.strip("*_")) < 3:
        return []
    if registries := [name for name in lexicon.registries if fnmatchcase(name, pattern)]:
        return [Ref("registry", tuple(registries), typed, start, end, loose=True)]
    if "_" not in pattern and (kernels := lexicon.kernels_matching(pattern)):
        return [Ref("kernel", tuple(kernels), typed, start, end, loose=True)]
    names = lexicon.definitions_matching(pattern) if "_" in pattern else []
    return _definitions(lexicon, names, typed, start)


def _dotted(lexicon: Lexicon, typed: str, start: int) -> list[Ref]:
    """`module.name`, or a kernel with one of its attributes."""
    parts, offset = typed.split("."), start
    for index, part in enumerate(parts):
        if part[0].isupper() and (part.endswith("Kernel") or core(part) in lexicon.families):
            owner = _name(lexicon, part, offset)
            own = f"{owner[0].names[0]}.{parts[-1]}" if owner and owner[0].names else ""
            names = [name for name in lexicon.named(own) if name.endswith(f".{own}")]
            if index == len(parts) - 1 or parts[-1] in lexicon.gate_methods:
                return owner
            at = start + len(typed) - len(parts[-1])
            return [*owner, *_definitions(lexicon, names, parts[-1], at)]
        offset += len(part) + 1
    at = start + len(typed) - len(parts[-1])
    qualified = [name for name in lexicon.named(typed) if name.endswith(f".{typed}")]
    if qualified and parts[-1] not in lexicon.gate_methods:
        return _definitions(lexicon, qualified, typed, start)
    found = _name(lexicon, parts[-1], at) if "_" in parts[-1] else []
    return [ref for ref in found if ref.names or parts[0] in ("vllm", "envs", "current_platform")]


def _name(lexicon: Lexicon, typed: str, start: int) -> list[Ref]:
    end = start + len(typed)
    if typed in lexicon.registries:
        return [Ref("registry", (typed,), typed, start, end)]
    if typed in lexicon.gate_methods or len(typed) < 5:
        return []
    if "_" not in typed and not typed.islower() and (kernel := lexicon.kernel(typed)):
        misspelt = typed.endswith("Kernel") and typed != kernel
        return [Ref("kernel", (kernel,), typed, start, end, misspelt=misspelt)]
    if "_" not in typed and (typed.islower() or typed.istitle() or typed.isupper()):
        return []
    if names := [name for name in lexicon.named(typed) if _stands_alone(lexicon, name)]:
        return _definitions(lexicon, names, typed, start)
    if typed.isupper() and (whole := [r for r in lexicon.registries if r.endswith(f"_{typed}")]):
        return [Ref("registry", (whole[0],), typed, start, end)]
    if _LOOKS_LIKE_CODE.fullmatch(typed) and not lexicon.named(typed):
        return [Ref(_kind_by_shape(typed), (), typed, start, end)]
    return []


def _kind_by_shape(typed: str) -> Kind:
    if typed.isupper():
        return "variable" if typed.startswith("VLLM_") else "constant"
    return "helper" if typed.islower() else "kernel"


def _stands_alone(lexicon: Lexicon, name: str) -> bool:
    """A field, such as `out_type`, is a word about layers rather than a definition."""
    return lexicon.definitions[name].kind != "constant" or not last_name(name).islower()


def _definitions(lexicon: Lexicon, names: Sequence[str], typed: str, start: int) -> list[Ref]:
    if not names:
        return []
    kind = kind_of(lexicon.definitions[names[0]])
    return [Ref(kind, tuple(names), typed, start, start + len(typed))]
