"""Digests of the linear facts of snapshots. Given files, it prints `data/linear-facts.json`."""

import hashlib
import json
import sys
from pathlib import Path

from kbtrack.snapshot import format


def facts(snapshot):
    # ROCm's `default` has gained AITER since, which is a change of the machine data.
    outcomes = [
        (cell, answer)
        for cell, answer in snapshot.outcomes.items()
        if snapshot.hardware[cell[1]].platform != "rocm" or cell[2] in ("bare", "full")
    ]
    return {
        "winners": {" ".join(cell): [a.status, a.kernel] for cell, a in outcomes},
        "orders": {" ".join(cell): a.order for cell, a in outcomes},
        "candidates": {
            " ".join(cell): [[c.kernel, c.verdict, c.reason, c.file, c.line] for c in a.candidates]
            for cell, a in outcomes
        },
        "registries": {
            name: {platform: registry.order(platform) for platform in registry.platforms}
            for name, registry in snapshot.registries.items()
        },
        "conditions": {name: kernel.condition for name, kernel in snapshot.kernels.items()},
        "ungated": {name: snapshot.ungated_on(name) for name in snapshot.kernels},
        "floors": {
            f"{x.name} {x.scheme_class} {' '.join(x.schemes)}": x.min_capability
            for x in snapshot.loaders
        },
    }


def digests(snapshot):
    texts = {name: json.dumps(value, sort_keys=True) for name, value in facts(snapshot).items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:12] for name, text in texts.items()}


if __name__ == "__main__":
    snapshots = [format.decode(Path(name).read_bytes(), name, "linear") for name in sys.argv[1:]]
    print(json.dumps({s.revision.name: digests(s) for s in snapshots}, indent=1))
