"""Where things are: the site's own files, and vLLM's lines upstream."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from urllib.parse import quote, urlencode

from kbtrack.source.base import RevisionId

UPSTREAM = "https://github.com/vllm-project/vllm"
_LONGEST_PART = 60


def upstream(revision: RevisionId, file: str, line: int, end_line: int = 0) -> str | None:
    """None for a local tree, whose lines are nowhere else, and for files that aren't vLLM's."""
    if not file.startswith(("vllm/", "csrc/", "requirements/")):
        return None
    return source_address(revision, file, line, end_line)


def source_address(revision: RevisionId, file: str, line: int, end_line: int = 0) -> str | None:
    """For any file that is known to be vLLM's. Line 0 is the whole file."""
    if revision.kind == "local":
        return None
    ref = f"v{revision.name}" if revision.kind == "release" else revision.commit or revision.digest
    lines = f"#L{line}-L{end_line}" if end_line > line else f"#L{line}" * bool(line)
    return f"{UPSTREAM}/blob/{quote(ref, safe='')}/{quote(file)}{lines}"


def _safe_part(part: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", part)[:_LONGEST_PART].strip("-.") or "-"


def file_names(
    names: Iterable[str], folder: str, suffix: str, wishes: Mapping[str, str] | None = None
) -> dict[str, str]:
    """A file for each name, harmless in a URL and distinct even where case doesn't count.

    It is called after the name, or after what `wishes` has for that.
    """
    stems = {n: "/".join(map(_safe_part, (wishes or {}).get(n, n).split("/"))) for n in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    for name, stem in stems.items():
        if uses[stem.casefold()] > 1:
            stems[name] += "-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return {name: f"{folder}/{stem}{suffix}" for name, stem in stems.items()}


def root_of(page: str) -> str:
    """The way from a page up to the site's top."""
    return "../" * page.count("/")


def view(page: str, **state: str) -> str:
    """The matrix or the timeline in a given state."""
    return f"{page}#{urlencode(state)}"
