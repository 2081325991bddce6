"""Cuts a sentence into typed spans: hardware, formats, kernels, settings and classes of words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from kbtrack.wiki.prose import hardware, settings
from kbtrack.wiki.prose.lexicon import Lexicon, Named
from kbtrack.wiki.prose.spans import Token
from kbtrack.wiki.prose.text import blank, quotations, without_markup
from kbtrack.wiki.prose.words import atoms, vocabulary

_CALL = re.compile(r"(?<!\w)(?:[a-z_]\w*\.){0,6}[a-z_]\w{2,80}\((?:[^()]|\([^()]{0,40}\)){0,80}\)")
_BRACKETS = re.compile(r"\[[^\[\]]{0,1500}\]")
_VERSION = re.compile(
    r"(?i)(?:\b(?P<lead>since|from|as of|starting (?:with|in)|in|on|at|with|for) +)?(?:vllm +)?"
    r"(?:(?:version|release) +)?(?<![\w.])v?(?P<number>0\.\d\d?)(?:\.(?:\d+|x))?(?![\w%]|\.\d)"
    r"(?P<onward>\+| (?:and|or) (?:later|newer|up)| onwards?)?"
)
_MARKS = {
    **dict.fromkeys([",", "/"], ","),
    **dict.fromkeys([";", "—", "–", "--", "-", "|"], ";"),
    **dict.fromkeys([":", "→", "->", "=>", "⇒", "=", "=="], ":"),
    **{mark: mark for mark in "()?"},
}
_UNUSED = {"under": "with", "not available": "fails"}
"""What these are where they belong to no range and no setting."""
_HYPHEN = re.compile(r"(?<=\w)-\w")
_SILENT = frozenset([*".!'\"[]*#", "..."])
_NUMBERS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8}


def tokens_of(lexicon: Lexicon, raw: str) -> list[Token]:
    text, code = without_markup(raw)
    spans: list[Token] = []
    rest = text
    for find in (_quotations, _code, settings.written_in, _versions, _models, _hardware):
        found = [*find(lexicon, rest, code)]
        rest = blank(rest, ((token.start, token.end) for token in found)) if found else rest
        spans += found
    spans += _words(lexicon, text, rest)
    spans.sort(key=lambda token: token.start)
    spans = hardware.with_ranges(lexicon.catalog, text, _joined(lexicon, text, spans))
    return _engines(_in_their_places(lexicon, settings.with_packages(lexicon, spans)))


def _quotations(lexicon: Lexicon, text: str, code: list[tuple[int, int]]) -> Iterator[Token]:
    """Words in quotation marks or backticks are somebody else's, unless they are just a name."""
    sayings = [(a, b) for a, b in code if re.search(r"(?:\b[A-Za-z]+\b[ ,:]+){4}", text[a:b])]
    sayings = [(a, b) for a, b in sayings if not re.search(r"\[|--|\(\)", text[a:b])]
    for start, end in [*sayings, *quotations(blank(text, sayings))]:
        if len(text[start:end].split()) > 2:
            yield Token("quotation", start, end, text[start:end])


def _code(lexicon: Lexicon, text: str, code: list[tuple[int, int]]) -> Iterator[Token]:
    for match in _BRACKETS.finditer(text):
        yield Token("brackets", *match.span(), match[0])
    for match in _CALL.finditer(_BRACKETS.sub(lambda m: " " * len(m[0]), text)):
        yield Token("call", *match.span(), match[0])


def _versions(lexicon: Lexicon, text: str, code: list[tuple[int, int]]) -> Iterator[Token]:
    """A release under which the sentence still speaks of the revision checked adds nothing."""
    own = re.match(r"0\.(\d+)", lexicon.snapshot.revision.version or "")
    for match in _VERSION.finditer(text) if "0." in text else ():
        minor, lead = int(match["number"][2:]), (match["lead"] or "").lower()
        onward = match["onward"] or lead.startswith(("since", "from", "starting"))
        current = own and (int(own[1]) == minor or (onward and int(own[1]) > minor))
        yield Token("filler" if current else "version", *match.span(), match[0])


@cache
def _model_names() -> re.Pattern[str]:
    names = "|".join(f"({model.name})" for model in vocabulary().models)
    size = r"(?:-\w+(?:\.\d+)?)*(?: \d(?:\.\d)?\b)?(?: \d+(?:x\d+)?b\b)?"
    return re.compile(
        rf"(?i)(?<![\w.])(?:[\w-]{{1,30}}/(?=\S+-))?(?:{names})[\d.]*(?<!\.)s?{size}\b"
    )


def _models(lexicon: Lexicon, text: str, code: list[tuple[int, int]]) -> Iterator[Token]:
    for match in _model_names().finditer(text):
        model = vocabulary().models[(match.lastindex or 1) - 1]
        # A format at the end of a checkpoint's name is read like any other.
        tail = re.search(r"(?i)-(?:(?:nv|mx)?fp\d|int\d|awq|gptq|w\da\d|style)", match[0])
        end = match.start() + tail.start() if tail else match.end()
        yield Token("model", match.start(), end, text[match.start() : end], (model,))


def _hardware(lexicon: Lexicon, text: str, code: list[tuple[int, int]]) -> Iterator[Token]:
    done = 0
    for token in sorted(hardware.named_in(lexicon.catalog, text), key=lambda token: token.start):
        # "Consumer Blackwell" is a phrase of the vocabulary, and "CPU_MLA" a backend.
        is_phrase = (token.text.lower(),) in vocabulary().phrases
        if token.start >= done and not is_phrase:
            done = token.end
            yield token


def _words(lexicon: Lexicon, text: str, rest: str) -> Iterator[Token]:
    parts = [a for a in atoms(rest) if a.word != "-" or not _HYPHEN.match(text, a.start)]
    words = [part.word for part in parts]
    at, phrase_at = 0, vocabulary().phrase_at
    while at < len(parts):
        phrase = phrase_at(words, at)
        start = parts[at].start
        # A phrase doesn't reach across a span that was found before.
        if (
            phrase
            and rest[start : parts[phrase[0] - 1].end] != text[start : parts[phrase[0] - 1].end]
        ):
            phrase = phrase_at(words[: at + 1], at)
        may_be_name = not phrase or "_" in words[at]
        name = _name(lexicon, text[start : parts[at].end], words[at]) if may_be_name else []
        if phrase and not (name and name[0].kind == "kernel"):
            at, kind, meaning = phrase
            end = parts[at - 1].end
            token = Token(kind, start, end, text[start:end])
            yield token if meaning is None else _phrase(lexicon, token, meaning)
        else:
            for token in name:
                yield token.shifted(start)
            at += 1


def _phrase(lexicon: Lexicon, token: Token, meaning: Any) -> Token:
    value: Any
    match token.kind:
        case "formats":
            kind, value = "format", lexicon.schemes_matching(meaning)
        case "families":
            kind, value = "kernel", Named(token.text, words=(meaning,))
        case "platforms":
            members = hardware.on_platform(lexicon.catalog, meaning)
            kind, value = "hardware", hardware.Group(token.text, members, "platform")
        case "lines":
            kind, value = "hardware", hardware.product_line(lexicon.catalog, token.text, meaning)
        case "settings":
            kind, value = "setting", (meaning,)
        case "ordinals" | "loaders":
            kind, value = token.kind[:-1], meaning
        case _:
            return token
    return Token(kind, token.start, token.end, token.text, (value,))


@lru_cache(maxsize=10_000)
def _name(lexicon: Lexicon, typed: str, word: str) -> list[Token]:
    """The tokens of a word that is in no phrase, placed as if it stood alone."""

    def token(kind: str, *values: Any) -> list[Token]:
        return [Token(kind, 0, len(typed), typed, values)]

    if typed in _SILENT:
        return []
    if typed in _MARKS:
        return token(_MARKS[typed])
    if word in _NUMBERS or (typed.isdecimal() and len(typed) < 19):
        return token("number", _NUMBERS.get(word) or int(typed))
    if typed in lexicon.registries:
        return token("registry", typed)
    if schemes := lexicon.schemes_matching(word) if "_" in typed and "*" not in typed else ():
        return token("format", schemes)
    if named := lexicon.kernel(typed):
        return token("kernel", named)
    owner, dot, attribute = typed.partition(".")
    if dot and owner in lexicon.kernels:
        rest = Token("unknown", len(owner) + 1, len(typed), attribute)
        return [*_name(lexicon, owner, owner), rest]
    return token("circumstance" if typed.startswith("VLLM_") else "unknown")


def _joined(lexicon: Lexicon, text: str, tokens: list[Token]) -> list[Token]:
    """Words that name one thing together: "block FP8", "FlashInfer CUTLASS", "weight-only FP4"."""
    done: list[Token] = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        last = done[-1] if done else Token("", 0, 0, "")
        describes = following is not None and following.kind in ("model_noun", "selects", "is")
        if token.kind not in ("format", "weight_only", "kernel") and last.text != "/":
            done.append(token)
        elif last.kind == token.kind == "format":
            shared = tuple(name for name in last.values[0] if name in token.values[0])
            done[-1] = last.through(token, shared).called("format" if shared else "unknown")
        elif (last.kind, token.kind) == ("weight_only", "format") or (
            (last.kind, token.kind) == ("format", "weight_only") and describes
        ):
            format_, word = (token, last) if token.kind == "format" else (last, token)
            plain = tuple(s for s in format_.values[0] if not lexicon.catalog.scheme[s].compute)
            done[-1:] = [format_.through(word, plain)] if plain else [last, token]
        elif last.kind == token.kind == "kernel" and last.values[0].words and token.values[0].words:
            words = (*last.values[0].words, *token.values[0].words)
            done[-1] = last.through(token, Named(text[last.start : token.end], words=words))
        elif token.kind == "kernel" and last.text == "'s" and _is_family(done[-2:-1], token):
            owner = done[-2]
            words = (*owner.values[0].words, *token.values[0].words)
            done[-2:] = [owner.through(token, Named(text[owner.start : token.end], words=words))]
        elif last.text == "/" and (whole := _shared_start(lexicon, done[-2:-1], token)):
            done.append(Token("kernel", token.start, token.end, token.text, (whole,)))
        else:
            done.append(token)
    return done


def _is_family(owners: list[Token], token: Token) -> bool:
    return bool(owners) and all(t.kind == "kernel" and t.values[0].words for t in (*owners, token))


def _shared_start(lexicon: Lexicon, before: list[Token], token: Token) -> Named | None:
    """The `MxFp4` of `MarlinNvFp4/MxFp4`."""
    if token.kind == "kernel" or not before or before[0].kind != "kernel":
        return None
    for name in before[0].values[0].classes[:1]:
        for length in range(len(name), 2, -1):
            named = lexicon.kernel(name[:length] + token.text)
            if named and named.classes and name not in named.classes:
                return named
    return None


def _in_their_places(lexicon: Lexicon, tokens: list[Token]) -> list[Token]:
    """Words whose kind shows in their neighbours."""
    result, kinds = list(tokens), [token.kind for token in tokens]
    for at, token in enumerate(tokens):
        before, word = tokens[at - 1] if at else token, token.text.lower()
        if token.kind == "unknown" and word.isalpha():
            following = kinds[at + 1 : at + 2]
            is_ours = before.text.lower() in ("our", "my", "your") or before.kind == "hardware"
            if is_ours and following in (["hardware"], ["hardware_noun"]):
                result[at] = token.called("filler")  # Our staging A100s.
            elif word.endswith("ly"):
                result[at] = token.called("manner")
        elif token.kind == "weight_only" and kinds[at + 1 : at + 2] == ["model_noun"]:
            plain = tuple(
                name
                for name, s in lexicon.catalog.scheme.items()
                if not s.compute and s.domain != "attention"
            )
            result[at] = Token("format", token.start, token.end, token.text, (plain,))
        elif word == "no" and kinds[at + 1 : at + 2] == ["filler"]:
            result[at] = token.called("unknown")  # "No package" denies nothing that we judge.
        elif word in _UNUSED:
            result[at] = token.called(_UNUSED[word])
        elif word[:1] == "w" and re.fullmatch(r"w\da\d+", word) and "format" in kinds[:at]:
            # In "NVFP4 runs as W4A16" it is what becomes of the format.
            cost = "weight_only" if word.endswith("16") else "native"
            is_cost = before.kind in ("as", "kernel", "selects") or "fallback" in kinds[at : at + 2]
            result[at] = token.called(cost) if is_cost else token
    return result


def _engines(tokens: list[Token]) -> list[Token]:
    """TensorRT-LLM is a kernel where something gets it, and another engine elsewhere."""
    result = list(tokens)
    for at, token in enumerate(tokens):
        words: tuple[str, ...] = token.values[0].words if token.kind == "kernel" else ()
        if words and "".join(words) in vocabulary().engines and len(tokens) > 1:
            before = [t.kind for t in tokens[:at] if t.kind != "filler"][-1:]
            after = {t.kind for t in tokens[at + 1 : at + 3]}
            listed = before in ([","], ["and"], ["or"]) and any(
                t.kind == "kernel" for t in tokens[max(0, at - 3) : at]
            )
            gotten = before and before[0] in ("selects", "selected", "is", ":", "before", "after")
            if not (listed or gotten or after & {"kernel_noun", "before", "after"}):
                is_agent = before in ([], ["as"], ["with"], ["but"]) and token.text[0].isupper()
                result[at] = token.called("engine" if is_agent else "unknown")
    return result
