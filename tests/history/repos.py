"""Builds git repositories, for the tests and for the benchmark."""

import re
import subprocess
from pathlib import Path

from tests import tiny

_START = 1_767_268_800  # Noon of 2026-01-01. Each commit comes a day after the last.
NVFP4_ORDER = 'order("nvfp4", "cuda")[0]'
MISPLACED = "MarlinNvFp4LinearKernel"


def git(folder, *args, stdin=None):
    done = subprocess.run(["git", "-C", folder, *args], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def _data(content):
    data = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(data), data)


class Repo:
    """Written with fast-import, so a thousand commits take a moment. No file is checked out."""

    def __init__(self, path):
        self.path, self.url = Path(path), Path(path).as_uri()
        self._stream, self._count, self._begun = [], 0, set()
        self.path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "uploadpack.allowFilter", "true")

    def git(self, *args, stdin=None):
        return git(self.path, *args, stdin=stdin)

    def add(self, subject, files, ref="refs/heads/main", parent=None, merge=None, when=None):
        """Queue a commit. A file's content is None to delete it, or a Path to make it a link."""
        when = when or f"{_START + 86_400 * self._count} +0000"
        self._count += 1
        if parent is None and ref in self._begun and not self._stream:
            parent = f"{ref}^0"
        self._begun.add(ref)
        head = f"commit {ref}\ncommitter Test <test@example.invalid> {when}\n"
        self._stream += [head.encode(), _data(subject)]
        self._stream += [
            f"{k} {v}\n".encode() for k, v in (("from", parent), ("merge", merge)) if v
        ]
        for path, content in files.items():
            if content is None:
                self._stream.append(f"D {path}\n".encode())
            elif isinstance(content, Path):
                self._stream += [f"M 120000 inline {path}\n".encode(), _data(str(content))]
            else:
                self._stream += [f"M 100644 inline {path}\n".encode(), _data(content)]

    def write(self):
        self.git("fast-import", "--quiet", "--force", stdin=b"".join(self._stream))
        self._stream = []

    def commit(self, subject, files, ref="refs/heads/main", **parents):
        self.add(subject, files, ref, **parents)
        self.write()
        return self.git("rev-parse", ref)

    def tiny(self, subject, *edits, **where):
        """Commit the tiny package with just these edits."""
        return self.commit(subject, tiny.files(*edits), **where)


def files_of(source):
    """A release's files as its repository has them, without those that a build adds."""
    paths = set(source.paths()) - {"PKG-INFO", "vllm/_version.py"}
    return {path: source.read(path) for path in sorted(paths)}


def misplace(selectors):
    """Put a weight-only kernel first in the NVFP4 list of a real release."""
    pattern = rb"(?s)(\n_POSSIBLE_NVFP4_KERNELS.*?CUDA: \[\n)(.*?)( +%s,\n)" % MISPLACED.encode()
    moved, count = re.subn(pattern, rb"\1\3\2", selectors, count=1)
    assert count == 1
    return moved


def big_history(path, source, commits=1_000, touching=10):
    """A real release and then `commits` more, of which `touching` change `NVFP4_ORDER`.

    Gives the repository and the range. No two of those commits have the same content, so each
    needs an analysis. The others edit documents, and edit or add modules that analysis ignores.
    """
    repo, files = Repo(path), files_of(source)
    base = repo.commit(f"Import {source.revision.name}", files)
    models = [name for name in files if re.match(r"vllm/model_executor/models/\w+_vl\.py", name)]
    selectors, every = files[tiny.SELECTORS], commits // touching
    for number in range(1, commits + 1):
        mark = b"# Change %d.\n" % number
        if number % every == 0:
            text = misplace(selectors) if number // every % 2 else selectors
            repo.add(f"Reorder the NVFP4 kernels ({number})", {tiny.SELECTORS: text + mark})
        elif number % 10 == 1:
            repo.add(f"Add a model ({number})", {f"vllm/model_executor/models/m{number}.py": mark})
        elif number % 4 == 0:
            repo.add(f"Edit the documents ({number})", {"docs/index.md": mark})
        else:
            name = models[number % len(models)]
            repo.add(f"Edit a model ({number})", {name: files[name] + mark})
    repo.write()
    return repo, f"{base}..{repo.git('rev-parse', 'main')}"
