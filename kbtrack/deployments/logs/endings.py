"""How the last start in a log ended, and which kernel an error points at."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kbtrack.deployments.logs.contents import Error, Run
from kbtrack.deployments.records import LoggedLayer, Outcome

_LIBRARIES = (
    "deepgemm", "flashinfer", "trtllm", "cutlass", "marlin", "machete", "humming", "triton",
    "aiter", "b12x", "flashattn", "flashmla", "exllama", "conch", "fbgemm",
)  # fmt: skip
_NO_KERNELS_FAULT = re.compile(
    r"(?i)out of memory|OutOfMemory|memory utilization|KV cache is needed"
)
_PARTS = {"moe": re.compile(r"moe|expert|grouped"), "attention": re.compile(r"attention|attn|mla")}


def outcome_of(run: Run) -> Outcome:
    if run.error:
        return "crashed" if run.is_ready else "failed"
    return "started" if run.is_ready else "unknown"


def _plain(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def suspects(error: Error | None, layers: Sequence[tuple[str, LoggedLayer]]) -> list[LoggedLayer]:
    """The chosen kernels of the library that the error names, or else that its last frames name."""
    if error is None or _NO_KERNELS_FAULT.search(error.text):
        return []
    chosen = [(domain, layer) for domain, layer in layers if layer.status == "selected"]
    for clue in (error.text, *reversed(error.frames[-3:])):
        named = [library for library in _LIBRARIES if library in _plain(clue)]
        hits = [
            (domain, layer)
            for domain, layer in chosen
            if any(library in _plain(layer.choice or "") for library in named)
        ]
        # One library serves several kinds of layer, and the paths tell which it was.
        context = " ".join((error.text, *error.frames[-3:])).lower()
        parts = [domain for domain, words in _PARTS.items() if words.search(context)]
        if hits:
            return [x for d, x in hits if (d in parts if parts else d not in _PARTS)] or [
                x for _, x in hits
            ]
    return []


def summary_of(run: Run, crashed_in: Sequence[LoggedLayer], layers: Sequence[LoggedLayer]) -> str:
    outcome = outcome_of(run)
    if crashed_in:
        names = " or ".join(dict.fromkeys(layer.choice or "" for layer in crashed_in))
        what = "The start crashed" if outcome == "failed" else "It started, and then crashed"
        return f"{what} in the selected kernel, {names}."
    if outcome == "failed":
        selectors = {"moe": "the MoE selector", "attention": "the attention selector"}
        failed = ["the linear selector"] * bool(run.failures) + [selectors[d] for d in run.refusals]
        return f"The start failed in {failed[0]}." if failed else "The start failed."
    if outcome == "crashed":
        return "It started, and then crashed."
    if stuck := next((layer for layer in layers if layer.hazards), None):
        return f"{stuck.choice} was selected, and is known not to run here."
    return "It started." if outcome == "started" else "The log doesn't show how the start ended."
