"""How well citations are followed, against references that share no code with kbtrack.

python -m tests.bench.citations functions OLD_TREE NEW_TREE [COUNT]
python -m tests.bench.citations git CLONE OLD NEW [COUNT]
python -m tests.bench.citations wiki CLONE OLD NEW NOTES_FOLDER [FLAGS_TO_PRINT]
"""

import ast
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from kbtrack.wiki.citations import Citations, CitingNote, Fragment
from kbtrack.wiki.notes.cited import citing_note
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.model import Stamp
from kbtrack.workspace.workspace import Workspace

RANDOM = random.Random(0)


def checker(root, old, new, repo=None):
    (root / "kbtrack.toml").write_text("")
    workspace = Workspace(root, repo=repo)
    stamp = workspace.revision(old).name
    return workspace, Citations(workspace, workspace.revision(new), stamp), stamp


def follow(root, texts, old, new, repo=None):
    """For each citation: its fate, and its text after `--fix`."""
    _, citations, stamp = checker(root, old, new, repo)
    fragments = tuple(Fragment(1000 * n, text, n) for n, text in enumerate(texts))
    cited = citations.check(CitingNote("a.md", fragments, stamp, stamp))
    for text, one in zip(texts, cited, strict=True):
        for start, end, replacement in reversed(one.edits):
            text = text[: start % 1000] + replacement + text[end % 1000 :]
        yield one.fate, text


def meaning(node):
    for inner in ast.walk(node):
        if isinstance(body := getattr(inner, "body", None), list):
            inner.body = [
                s for s in body if not re.match(r"Expr\(value=Constant\(value=['\"]", shallow(s))
            ]
    return ast.dump(node)


def shallow(statement):
    return ast.dump(statement) if isinstance(statement, ast.Expr) else ""


def functions_in(tree):
    """By qualified name: the file, the citation and a digest of the syntax tree of each."""
    named = defaultdict(list)
    for path in sorted(Path(tree).glob("vllm/**/*.py")):
        file, pending = path.relative_to(tree).as_posix(), [("", ast.parse(path.read_bytes()))]
        for prefix, holder in pending:
            for node in holder.body:
                if isinstance(node, ast.ClassDef):
                    pending.append((f"{prefix}{node.name}.", node))
                elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    text = f"{file}:{node.lineno}-{node.end_lineno}"
                    named[prefix + node.name].append((file, text, hash(meaning(node))))
    return named


def functions(root, old, new, count=2000):
    before, after = functions_in(old), functions_in(new)
    every = [(name, *function) for name, listed in before.items() for function in listed]
    drawn = RANDOM.sample(
        [f for f in every if len(set(re.findall(r"\d+", f[2])[-2:])) > 1], int(count)
    )
    tally = Counter()
    followed = follow(root, [text for _, _, text, _ in drawn], old, new)
    for (name, file, text, digest), (fate, mended) in zip(drawn, followed, strict=True):
        homes = {home for home, _, _ in before[name]}
        successors = [f for f in after[name] if f[0] == file]
        successors = successors or [f for f in after[name] if f[0] not in homes]
        equal = [place for _, place, other in successors if other == digest]
        truth = "same" if text in equal else "moved" if equal else "changed or deleted"
        is_right = mended in equal and fate == truth if equal else fate in ("changed", "gone")
        tally[truth, fate, "agrees" if is_right else "DIFFERS"] += 1
        if not is_right:
            print(name, text, truth, equal, "but", fate, mended)
    return tally


def git(root, clone, old, new, count=2000):
    """Ranges that `git diff` leaves alone must follow its numbers."""

    def run(*args):
        command = ["git", "-C", clone, *args]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode()

    @cache
    def hunks(path):
        diff = run("diff", "--histogram", "-U0", old, new, "--", path)
        headers = re.findall(r"(?m)^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", diff)
        return [(int(a), int(b or 1), int(c or 1)) for a, b, c in headers]

    paths = run("diff", "--name-only", "--diff-filter=M", old, new, "--", "vllm", "csrc").split()
    paths = [path for path in paths if path.endswith((".py", ".cu", ".cpp", ".h", ".cuh"))]
    text_of, drawn = cache(lambda path: run("show", f"{old}:{path}").split("\n")[:-1]), []
    while len(drawn) < int(count):
        path = RANDOM.choice(paths)
        first = RANDOM.randint(1, len(text_of(path)) or 1)
        last = first + RANDOM.choice([1, 3, 10, 30])
        if last <= len(text_of(path)) and text_of(path)[first - 1] and text_of(path)[last - 1]:
            drawn.append((path, first, last))
    tally = Counter()
    followed = follow(root, ["{}:{}-{}".format(*cited) for cited in drawn], old, new, clone)
    for (path, first, last), (fate, mended) in zip(drawn, followed, strict=True):
        # A hunk that only adds lines has the number of the line before them.
        ends = [
            (start + (not gone), start + max(gone, 1) - 1, added - gone)
            for start, gone, added in hunks(path)
        ]
        is_touched = any(start <= last and first <= end for start, end, _ in ends)
        shift = sum(growth for _, end, growth in ends if end < first)
        if is_touched:
            agrees = fate in ("changed", "gone")
        else:
            agrees = (
                fate in ("same", "moved") and mended == f"{path}:{first + shift}-{last + shift}"
            )
        tally[
            "touched" if is_touched else "untouched", fate, "agrees" if agrees else "DIFFERS"
        ] += 1
        if not agrees:
            print(f"{path}:{first}-{last}", "touched" if is_touched else shift, "but", fate, mended)
    return tally


def wiki(root, clone, old, new, folder, flags=0):
    for path in Path(folder).rglob("*.md"):
        copy = root / "notes" / re.sub(r"(^|/)\.", r"\1", path.relative_to(folder).as_posix())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    workspace, citations, stamp = checker(root, old, new, clone)
    cited = [
        (note, one)
        for note in Folder(workspace).notes.values()
        for one in citations.check(citing_note(note, Stamp(stamp, "exact"), stamp))
    ]
    flagged = [(note, one) for note, one in cited if one.status in ("review", "broken")]
    for note, one in RANDOM.sample(flagged, int(flags)):
        around = " ".join(note.text[max(one.start - 100, 0) : one.end + 60].split())
        edited = [line for line in one.hunk.split("\n") if line.startswith(("+", "-"))]
        print(f"{one.text} in …{around}…", one.evidence, *edited[:4], sep="\n    ")
    return Counter((one.kind, one.fate) for _, one in cited)


if __name__ == "__main__":
    measure = {"functions": functions, "git": git, "wiki": wiki}.get("".join(sys.argv[1:2]))
    if measure is None:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for row, number in sorted(measure(Path(scratch), *sys.argv[2:]).items()):
            print(f"{number:6,}", *row, sep="  ")
