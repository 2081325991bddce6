"""Answers recorded by executing vLLM's selectors with simulated devices.

Each case is a machine and a setting, with the index of the answer for each scheme.
`python -m tests.recorded` prints how kbtrack does on them.
"""

import hashlib
import json
from collections import Counter
from pathlib import Path

import msgspec

from kbtrack.workspace.questions import Request, select
from kbtrack.workspace.workspace import Workspace

VERSIONS = tuple(f"0.{minor}.0" for minor in (20, 24, 28, 30, 31, 32, 33, 34, 35))
RECORDINGS = [
    *(("linear", version) for version in VERSIONS),
    *((domain, version) for domain in ("moe", "attention") for version in ("0.31.0", "0.35.0")),
]
_MACHINE = ("hardware", "software", "dtype")
_SETTINGS = {
    "linear": (*_MACHINE, "shape", "env", "linear_backend"),
    "moe": (*_MACHINE, "preset", "tp", "expert_parallel", "env", "moe_backend"),
    "attention": (*_MACHINE, "kv_cache_dtype", "tp", "block_size", "env", "attention_backend"),
}
_ANSWER = ("kernel", "error", "backend")


def abridged(error):
    """Attention's refusals list every candidate's reasons, so long ones are kept as a digest."""
    is_short = error is None or len(error) <= 250
    return error if is_short else f"sha256:{hashlib.sha256(error.encode()).hexdigest()[:12]}"


def rows(version, domain="linear"):
    """Each is a line for `select --batch`, with the recorded answer."""
    name = version if domain == "linear" else f"{domain}-{version}"
    data = json.loads((Path(__file__).parent / "data" / f"selection-{name}.json").read_text())
    for *values, schemes in data["cases"]:
        case = dict(zip(_SETTINGS[domain], values, strict=True))
        if case["hardware"].startswith("gfx") and case["software"] == "default":
            case["without_packages"] = ["aiter"]  # As they were recorded.
        for scheme, index in schemes.items():
            answer = dict(zip(_ANSWER, data["answers"][index], strict=False))
            yield case | answer | {"scheme": scheme if domain == "linear" else f"{domain}:{scheme}"}


def judge(workspace, version, row):
    answer = select(workspace, msgspec.convert(row, Request), version).answer
    if answer.status == "unknown":
        return "unknown"
    given = answer.status, answer.kernel, answer.backend, abridged(answer.error)
    status = "selected" if row["kernel"] else "refused"
    expected = status, row["kernel"], row.get("backend"), abridged(row["error"])
    return "right" if given == expected else "wrong"


if __name__ == "__main__":
    for domain, version in RECORDINGS:
        space = Workspace()
        tally = Counter(judge(space, version, row) for row in rows(version, domain))
        counts = (f"{tally[word]} {word}" for word in ("right", "wrong", "unknown"))
        print(domain, version, *counts, flush=True)
