"""Adds the fingerprints of revisions to rules.toml: python -m tests.deployments.fingerprints REV...

It prints the code behind each new one. Keep the change only if linears.py still describes that.
"""

import ast
import json
import sys
import tomllib
from pathlib import Path

from kbtrack.code.fingerprints import fingerprint
from kbtrack.deployments import data as tables
from kbtrack.deployments.checkpoints.rules import described_code
from kbtrack.workspace.workspace import Workspace

RULES = Path(tables.__file__).with_name("rules.toml")


def confirmed(text, program, show=print):
    """The text of rules.toml, with this program's fingerprints too."""
    rules = tomllib.loads(text)
    layouts = [rules["layouts"] | rule for rule in (rules["transformers"], *rules["layout"])]
    for rule in (rules["side_file"], *layouts):
        code = described_code(program, rule)
        if code and (new := fingerprint(code)) not in rule["checked"]:
            show("\n".join([f"# {rule['what']}: {new}", *map(ast.unparse, code), ""]))
            start = text.index("\nchecked = ", text.index(f'what = "{rule["what"]}"'))
            end = text.index("\n", start + 1)
            text = f"{text[:start]}\nchecked = {json.dumps([*rule['checked'], new])}{text[end:]}"
    return text


if __name__ == "__main__":
    for rev in sys.argv[1:]:
        program = Workspace().revision(rev).analysis.program
        RULES.write_text(confirmed(RULES.read_text(encoding="utf-8"), program), encoding="utf-8")
