"""What the name of a container image says about the vLLM inside."""

from __future__ import annotations

import re

_OFFICIAL = re.compile(r"(?:^|/)vllm/vllm-openai(?:-[a-z]+)?(?:[:@]|$)")
_RELEASE_TAG = re.compile(
    r"v?(0\.\d{1,3}\.\d{1,3}(?:\.post\d+)?)(?:[-_](?!.*(?:dev|nightly|rc\d)).*)?"
)
_RELEASE_INSIDE = re.compile(r"vllm[-_]?v?(0\.\d{1,3}\.\d{1,3})(?![.\d]|rc)")


def is_official(image: str) -> bool:
    return bool(_OFFICIAL.search(image))


def release_in(image: str) -> str | None:
    """Other projects' images have `vllm` in their names too, and versions of their own."""
    path, _, tag = image.partition("@")[0].rpartition(":")
    if inside := _RELEASE_INSIDE.search(tag):
        return inside[1]
    release = _RELEASE_TAG.fullmatch(tag)
    if release is None or "vllm" not in path.rpartition("/")[2].lower():
        return None
    # The official images began at 0.2; a lower minor than 17 elsewhere is rarely vLLM's.
    return release[1] if is_official(image) or int(release[1].split(".")[1]) >= 17 else None
