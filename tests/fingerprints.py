"""Adds the routing code of some revisions to loader_code.toml, if the routes still describe it.

    python -m tests.fingerprints 0.36.0        # or: make fingerprints REVISIONS=0.36.0

A loader is confirmed if every caller of a selector is on a route. Read its changes first
(`kbtrack diff`), since no check can tell that a route still serves the same schemes.
"""

import re
import sys
from pathlib import Path

import kbtrack.selection.domain
from kbtrack.workspace.workspace import Workspace

TABLE = Path(kbtrack.selection.domain.__file__).with_name("domains") / "linear/loader_code.toml"


def with_revision(text, revision):
    loaders = revision.analysis.loaders
    if strays := [caller.definition for caller in loaders.uncovered]:
        raise SystemExit(f"{revision.name}: add a route to loaders.toml for {', '.join(strays)}.")
    for loader, config in loaders.configs():
        name, digest = loader["name"], loaders.routing_fingerprint(config)
        if not re.search(rf"^{name} = ", text, re.M):
            text += f"\n{name} = [\n]\n"
        entries = re.search(rf"^{name} = \[\n(.*?)^\]", text, re.M | re.S)
        if digest not in entries[1]:
            end = entries.end(1)
            text = f'{text[:end]}  "{digest}", # {revision.name}\n{text[end:]}'
    return text


if __name__ == "__main__":
    table = TABLE.read_text(encoding="utf-8")
    for name in sys.argv[1:]:
        table = with_revision(table, Workspace().revision(name))
    TABLE.write_text(table, encoding="utf-8")
