"""Whether the names and paths in a sentence exist."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from kbtrack.selection import layout
from kbtrack.support.errors import closest
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.model import Fix, Item
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.sentence import Checked, Sentence
from kbtrack.wiki.prose.text import inside
from kbtrack.wiki.prose.verdict import Found, judge
from kbtrack.wiki.prose.wording import Stance, stance

_ALIKE = 88
"""How alike, of 100, a name must be to a known one before it is taken for a slip."""
_ENVS = layout.ENVS_MODULE.replace(".", "/") + ".py"


@lru_cache(maxsize=4096)
def _slip_of(name: str, known: tuple[str, ...]) -> str | None:
    from rapidfuzz import fuzz, process

    found = process.extractOne(
        name, known, scorer=fuzz.ratio, processor=str.lower, score_cutoff=_ALIKE
    )
    return found[0] if found else None


def is_written_as_code(sentence: Sentence, ref: Ref) -> bool:
    return (
        ref.kind != "helper"
        or sentence.text.startswith("(", ref.end)
        or inside(ref.span, sentence.code)
    )


def _variables(revisions: Revisions) -> tuple[str, ...]:
    def work() -> list[str]:
        text = (revisions.workspace.source(revisions.rev).read(_ENVS) or b"").decode(
            errors="replace"
        )
        return sorted(set(re.findall(r"\bVLLM_\w+", text)))

    return tuple(revisions.sources.recall(revisions.rev, ["variables"], work))


def _suggestion(revisions: Revisions, ref: Ref) -> str | None:
    """Empty for a name that is not worth a doubt, and None for one without a likely meaning."""
    if ref.kind == "kernel":
        return ref.names[0] if ref.names else closest(ref.typed, revisions.new.kernels)
    if ref.kind == "variable":
        known = _variables(revisions)
        return "" if ref.typed in known else _slip_of(ref.typed, known) or ""
    if ref.typed.startswith("_POSSIBLE"):
        return closest(ref.typed, revisions.new.registries)
    return _slip_of(ref.typed, revisions.lexicon.spellings) or ""


def _absent(
    revisions: Revisions, sentence: Sentence, ref: Ref, evidence: str, fix: Fix | None, sure: bool
) -> Checked:
    checked = judge(revisions, sentence, ref.span, Found(False, False, evidence, fix, sure))
    return Checked(checked.item, ())  # What it stands for is still watched.


def _name(revisions: Revisions, sentence: Sentence, ref: Ref) -> Checked | None:
    if not (is_written_as_code(sentence, ref) or ref.typed.count("_") > 1):
        return None
    suggestion, sources = _suggestion(revisions, ref), revisions.sources
    if suggestion == "" or sources.has_word(revisions.rev, ref.typed):
        return None
    if sources.has_word(revisions.stamp, ref.typed):
        return None  # It was there, so it is gone rather than misspelt.
    evidence = f"vLLM {revisions.now} has no {ref.typed}."
    evidence += f" Did you mean {suggestion}?" if suggestion else ""
    certain = ref.misspelt or (suggestion or "").lower() == ref.typed.lower()
    fix = Fix(*ref.span, suggestion) if suggestion and certain else None
    if certain and not sentence.is_past and not _speaks_of_spelling(sentence):
        return Checked(Item("broken", True, evidence, fix), ())
    # A class of another project's may end in Kernel too.
    sure = "LinearKernel" in ref.typed or ref.kind != "kernel"
    sure = sure or _slip_of(ref.typed, revisions.lexicon.spellings) is not None
    return _absent(
        revisions, sentence, ref, evidence, fix, sure and not _speaks_of_spelling(sentence)
    )


def _speaks_of_spelling(sentence: Sentence) -> bool:
    words = (
        r"(?i)\b(?:typo|\w*spel[lt]\w*|exists?|renamed|no such|there is no|case|not +\w+Kernel)\b"
    )
    return re.search(words, sentence.own_words) is not None


def matching_paths(typed: str, paths: Iterable[str]) -> list[str]:
    """The files that a path, its end, a folder or a pattern means."""
    wanted = typed.strip("/")
    if "*" in wanted:
        return sorted(path for path in paths if fnmatchcase(f"/{path}", f"*/{wanted}"))
    return sorted(path for path in paths if f"/{wanted}/" in f"/{path}/")


def _has_path(revisions: Revisions, typed: str, rev: str) -> bool:
    read = revisions.workspace.snapshot(rev).reads.files
    if matching_paths(typed, (path for path, content in read.items() if content)):
        return True

    def work() -> bool:
        return bool(matching_paths(typed, revisions.workspace.source(rev).paths()))

    return revisions.sources.recall(rev, ["path", typed], work)


def _nearest_path(typed: str, paths: Collection[str]) -> str | None:
    depth = typed.count("/") + 1
    return closest(typed, {"/".join(path.split("/")[-depth:]) for path in paths})


def is_vllm_path(revisions: Revisions, ref: Ref) -> bool:
    """A bare `serve.py` may be the writer's own, and sources hold few files but Python's."""
    in_package = ref.typed.startswith(f"{layout.PACKAGE}/")
    is_file = ref.typed.endswith(".py") or ref.typed.count("/") > 1
    return (in_package and is_file) or bool(matching_paths(ref.typed, revisions.lexicon.files))


def _path(revisions: Revisions, sentence: Sentence, ref: Ref) -> Checked | None:
    readable = ref.typed.endswith(".py") or "." not in ref.typed
    if not readable or _has_path(revisions, ref.typed, revisions.rev):
        return None
    near = _nearest_path(
        ref.typed, [p for p, content in revisions.new.reads.files.items() if content]
    )
    evidence = f"vLLM {revisions.now} has no {ref.typed}.{f' Did you mean {near}?' if near else ''}"
    if not _has_path(revisions, ref.typed, revisions.stamp):
        # Without .py it may be the name of a repository or an image.
        sure = ref.typed.endswith(".py") or ref.typed.startswith(layout.KERNELS_DIR)
        return _absent(revisions, sentence, ref, evidence, None, sure)
    if stance(sentence.own_words, *ref.span, revisions.releases) is Stance.PAST:
        return None
    return Checked(Item("review", False, f"{evidence} It was there at {revisions.then}."), ())


def check_names(revisions: Revisions, sentence: Sentence) -> Iterator[Checked]:
    for ref in sentence.refs:
        checked = None
        if ref.kind == "path":
            checked = _path(revisions, sentence, ref) if is_vllm_path(revisions, ref) else None
        elif ref.misspelt or not ref.names:
            checked = _name(revisions, sentence, ref)
        if checked:
            yield checked
