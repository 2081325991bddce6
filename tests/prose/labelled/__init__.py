"""Reads a labelled set. `python -m tests.prose.labelled NAME` prints its rates and its errors."""

import re
from dataclasses import dataclass
from pathlib import Path

from kbtrack.wiki.notes.judge import Judge
from kbtrack.wiki.notes.model import Stamp
from kbtrack.wiki.notes.parse import parse_note
from kbtrack.wiki.notes.text import Content
from kbtrack.wiki.prose import Prose


@dataclass(frozen=True)
class Row:
    sentence: str
    stale: bool
    flags: list[str]


def _sentences(text):
    """Each note's releases, with its sentences and whether they are stale."""
    found, releases = [], None
    for line in text.splitlines():
        if line.startswith("=="):
            releases = line.split()[1:]
        elif line.startswith(("stale", "fine")):
            if line[7] != " ":
                found.append((releases, []))
            found[-1][1].append((line[7:].strip(), line.startswith("stale")))
    return found


def _run_sentences(workspace, text):
    prose = Prose(workspace)
    for (stamp, rev), labelled in _sentences(text):
        results = prose.check([sentence for sentence, _ in labelled], rev, stamp)
        for (sentence, stale), result in zip(labelled, results, strict=True):
            yield Row(sentence, stale, [i.evidence for i in result.items if i.status != "holds"])


def _run_notes(workspace, text):
    judges = {}
    for stamp, rev, body in re.findall(r"(?ms)^== (\S+) (\S+)\n(.*?)(?=^== |\Z)", text):
        note = parse_note("note.md", "note", Content(body.replace(" !stale", "")))
        judge = judges[rev] = judges.get(rev) or Judge(workspace, rev)
        items = judge.judge(note, Stamp(stamp, "exact")).items
        lines = body.splitlines()
        for number in sorted({note.content.line_at(s.start) for s in note.sentences}):
            line = lines[number - 1]
            flags = [i.evidence for i in items if i.line == number and i.status != "holds"]
            yield Row(line.removesuffix(" !stale"), line.endswith("!stale"), flags)


def run(workspace, name):
    [path] = Path(__file__).parent.glob(f"{name}.*")
    read = _run_notes if path.suffix == ".md" else _run_sentences
    return list(read(workspace, path.read_text("utf-8")))
