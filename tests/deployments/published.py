"""Counts the answers for the quantized configurations of ai-dynamo/aiconfigurator.

python -m tests.deployments.published MODEL_CONFIGS_FOLDER REVISION GPU...
"""

import sys
from collections import Counter
from pathlib import Path

from kbtrack.deployments.answers import Question, for_checkpoint
from kbtrack.deployments.checkpoints.files import CONFIG, MODELOPT, assemble, parse_json
from kbtrack.output.report.explain import blocks_of
from kbtrack.support.document import to_text
from kbtrack.workspace.questions import Request
from kbtrack.workspace.workspace import Workspace


def checkpoints(folder):
    """The files are named MODEL_config.json and MODEL_hf_quant_config.json."""
    for path in sorted(folder.glob(f"*_{CONFIG}")):
        if not path.name.endswith(MODELOPT):
            name = path.name.removesuffix(f"_{CONFIG}")
            paths = {file: folder / f"{name}_{file}" for file in (CONFIG, MODELOPT)}
            files = {k: parse_json(p.read_bytes(), name) for k, p in paths.items() if p.exists()}
            checkpoint = assemble(name, files)
            if checkpoint.embedded or checkpoint.files:
                yield checkpoint


def state(report, domain):
    statuses = {layer.status for layer in report.domains[domain]}
    if domain in report.uncovered_parts:
        return "not covered"
    worst = next((s for s in ("unknown", "crashes", "refused") if s in statuses), None)
    return worst or ("answered" if statuses else "none")


def main(folder, rev, *gpus):
    revision, counts = Workspace().revision(rev), Counter()
    for checkpoint in checkpoints(Path(folder)):
        for gpu in gpus:
            report = for_checkpoint(revision, checkpoint, Question(Request("", gpu)))
            counts.update((gpu, domain, state(report, domain)) for domain in ("moe", "attention"))
            print(checkpoint.name, gpu, report.choices("moe"), report.choices("attention"))
            lines = to_text(blocks_of(report), 120).count("\n")
            counts[gpu, "text", "over 40 lines" if lines > 40 else "on one screen"] += 1
            print(f"    {report.summary}", flush=True)
    for key, number in sorted(counts.items()):
        print(*key, number)


if __name__ == "__main__":
    main(*sys.argv[1:])
