"""A git repository, read from its objects. Only plumbing runs, and nothing is written."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kbtrack.source.base import (
    MAX_FILE_BYTES,
    NEEDED_FOLDERS,
    UNREADABLE,
    RevisionId,
    Source,
    is_needed,
    text_only,
    too_large,
)
from kbtrack.source.git import Git
from kbtrack.source.spelling import COMMIT_NAME_LENGTH, split_steps
from kbtrack.support.errors import SourceError, did_you_mean

# A repository's configuration can name programs. These are the ones that plumbing would start.
_HARMLESS = (
    *("--no-pager", "--no-replace-objects", "--no-optional-locks", "--literal-pathspecs"),
    *("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"),
    *("-c", "core.warnAmbiguousRefs=true"),
)
# Without a protocol, a partial clone can't fetch what it lacks behind our back.
_NO_NETWORK = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
# Left to itself, git keeps 100 MB of what it has unpacked.
_FRUGAL = (
    *("-c", "core.deltaBaseCacheLimit=8m"),
    *("-c", "core.packedGitWindowSize=1m", "-c", "core.packedGitLimit=8m"),
)
_TOPS = (*NEEDED_FOLDERS, "PKG-INFO")
_FILE_MODE = "100"


class UnknownRevisionError(SourceError):
    pass


@dataclass(frozen=True)
class Commit:
    hash: str
    parent: str | None
    """The first."""
    date: str
    subject: str

    @property
    def revision(self) -> RevisionId:
        return RevisionId(
            self.hash[:COMMIT_NAME_LENGTH], "commit", self.hash, commit=self.hash, date=self.date
        )


@dataclass(frozen=True)
class Edit:
    """A commit's change to a file. An id is None where there is no such file."""

    path: str
    before: str | None
    after: str | None


class Repository:
    def __init__(self, git_dir: Path, name: str) -> None:
        self.name = name
        """Its path or URL, fit to be shown."""
        self.git_dir = git_dir
        self._git = Git(git_dir.parent, [f"--git-dir={git_dir}", *_HARMLESS], _NO_NETWORK)
        self._readers: dict[int, Any] = {}
        """For each process, since a fork must neither use its parent's nor end it."""
        self._known: dict[str, Commit] = {}

    def _repair(self) -> bool:
        """Called when an object can't be read. Whether another attempt may succeed."""
        return False

    def _unreadable(self, why: str) -> SourceError:
        return SourceError(
            f"Cannot read {self.name} ({why}); if it is a partial clone, give its URL instead."
        )

    def _output(self, *args: str, stdin: bytes = b"") -> str:
        done = self._git.run(*args, stdin=stdin)
        if done.status and self._repair():
            done = self._git.run(*args, stdin=stdin)
        if done.status:
            raise self._unreadable(done.reason)
        return done.out.decode(errors="surrogateescape")

    def lookup(self, name: str) -> str | None:
        """The full hash of a commit that is here now."""
        if name in self._known:
            return name
        done = self._git.run("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if "is ambiguous" in done.err:
            raise SourceError(
                f"{name} is ambiguous in {self.name}; give more digits of the hash, "
                "or a full name that starts with refs/heads/ or refs/tags/."
            )
        return done.text if not done.status and re.fullmatch("[0-9a-f]{40,}", done.text) else None

    def resolve(self, name: str) -> str:
        """The full hash that a name stands for today."""
        base, steps = split_steps(name)
        pull = re.fullmatch(r"refs/pull/(\d+)/head", base)
        others = [f"pr/{pull[1]}", f"origin/pr/{pull[1]}"] if pull else [f"origin/{base}"]
        for spelling in (base, *others):
            if found := self.lookup(spelling + steps):
                return found
        raise self._unknown(name, f"`git fetch origin {base}:{base}`" if pull else "`git fetch`")

    @property
    def is_shallow(self) -> bool:
        return self._output("rev-parse", "--is-shallow-repository").strip() == "true"

    def _unknown(self, name: str, fetch: str | None = None) -> UnknownRevisionError:
        if fetch and self.is_shallow:
            return UnknownRevisionError(
                f"{self.name} is a shallow clone that lacks {name}; "
                "run `git fetch --unshallow` there, or give its URL."
            )
        refs = self._git.run("for-each-ref", "--format=%(refname:lstrip=2)").text.split()
        advice = f"check the name, or run {fetch} there" if fetch else "check the name"
        return UnknownRevisionError(
            f"{self.name} has no revision {name}; {advice}.{did_you_mean(name, refs)}"
        )

    def _commits(self, *selection: str) -> list[Commit]:
        output = self._output("rev-list", "--format=%H%x00%P%x00%cs%x00%s", *selection, "--")
        text = output.encode(errors="surrogateescape").decode(errors="replace")
        rows = (line.split("\0", 3) for line in text.split("\n") if "\0" in line)
        commits = [
            Commit(own, parents.split(" ")[0] or None, *more) for own, parents, *more in rows
        ]
        # In a shallow clone, a commit may yet get its parent.
        self._known |= {commit.hash: commit for commit in commits if commit.parent}
        return commits

    def commit(self, full_hash: str) -> Commit:
        return self._known.get(full_hash) or self._commits("--max-count=1", full_hash)[0]

    def first_parents(self, old: str, new: str) -> list[Commit]:
        """The commits on the first-parent line of `new` that `old` doesn't have, oldest first."""
        return self._commits("--first-parent", "--reverse", f"{old}..{new}")

    def edits(self, commits: Iterable[Commit], whole: bool = False) -> dict[str, list[Edit]]:
        """What each commit did to the needed files, or to all, against its first parent.

        No file is read.
        """
        found: dict[str, list[Edit]] = {}
        pairs = "".join(f"{commit.hash} {commit.parent}\n" for commit in commits).encode()
        options = ("--stdin", "-r", "-z", "--raw", "--no-renames", "--no-abbrev")
        tops = () if whole else _TOPS
        fields = iter(self._output("diff-tree", *options, "--", *tops, stdin=pairs).split("\0"))
        own: list[Edit] = []
        for field in fields:
            if not field.startswith(":"):
                own = found.setdefault(field, [])
            elif is_needed(path := next(fields)) or whole:
                old_mode, new_mode, old_id, new_id, _ = field[1:].split(" ")
                before = old_id if old_mode.startswith(_FILE_MODE) else None
                after = new_id if new_mode.startswith(_FILE_MODE) else None
                own += [Edit(path, before, after)] if before != after else []
        return found

    def files(self, commit: str, whole: bool = False) -> dict[str, str]:
        """The id of each needed file, or of all. Links and submodules are left out."""
        tops = () if whole else _TOPS
        listing = self._output("ls-tree", "-r", "-z", "--full-tree", commit, "--", *tops)
        entries = (entry.partition("\t") for entry in listing.split("\0"))
        return {
            path: head.rpartition(" ")[2]
            for head, _, path in entries
            if head.startswith(_FILE_MODE) and (path.isprintable() if whole else is_needed(path))
        }

    def missing(self, ids: Collection[str]) -> list[str]:
        """The contents that `provide` would have to fetch."""
        return []

    def provide_commit(self, source: GitSource, others: Iterable[str] = ()) -> None:
        """`provide` for a commit's needed files and some others, without listing them in vain."""

    def provide(self, ids: Collection[str]) -> None:
        """Make sure, in one batch, that these contents can be read."""

    def blob(self, file_id: str, path: str) -> bytes:
        data = self._blob(file_id, path)
        if data is None and self._repair():
            data = self._blob(file_id, path)
        if data is None:
            raise self._unreadable(f"the content of {path} is missing or damaged")
        return data

    def blobs(self, files: Sequence[tuple[str, str]]) -> Iterator[bytes]:
        """For each id and path. Git works ahead, where with `blob` each waits for the other."""
        wanted = "".join(f"{file_id}\n" for file_id, _ in files).encode()
        reader = self._git.start(*_FRUGAL, "cat-file", "--batch", stdin=wanted) if files else None
        for file_id, path in files:
            data = self._answer(reader, path) if reader else None
            if data is None:  # `blob` repairs it, or says what is wrong.
                reader, data = None, self.blob(file_id, path)
            yield data

    def _blob(self, file_id: str, path: str) -> bytes | None:
        # The process is kept only after a whole answer, so that none starts in mid-stream.
        reader = self._readers.pop(os.getpid(), None)
        reader = reader or self._git.start(*_FRUGAL, "cat-file", "--batch")
        try:
            reader.stdin.write(f"{file_id}\n".encode())
            reader.stdin.flush()
        except OSError:
            return None
        data = self._answer(reader, path)
        if data is not None and data is not UNREADABLE:
            self._readers[os.getpid()] = reader
        return data

    def _answer(self, reader: Any, path: str) -> bytes | None:
        header = reader.stdout.readline().split()
        if header[1:2] != [b"blob"]:
            return None
        if (size := int(header[2])) > MAX_FILE_BYTES:
            if not is_needed(path):
                return UNREADABLE
            raise too_large(path, self.name)
        data: bytes = reader.stdout.read(size + 1)
        return data[:size] if len(data) > size else None


def open_local(path: Path) -> Repository:
    """Only this folder counts, and not a repository around it."""
    git_dir = path / ".git" if (path / ".git").exists() else path
    if not (git_dir.name == ".git" and git_dir.is_file()) and not (git_dir / "HEAD").is_file():
        what = "is not the top of a git repository" if path.exists() else "does not exist"
        raise SourceError(f"The repository {path} {what}; give the path or URL of a vLLM clone.")
    repository = Repository(git_dir, str(path))
    repository._output("rev-parse", "--git-dir")
    return repository


class GitSource(Source):
    def __init__(self, repository: Repository, commit: Commit) -> None:
        self.repository = repository
        self.commit = commit

    @property
    def revision(self) -> RevisionId:
        return self.commit.revision

    @cached_property
    def ids(self) -> dict[str, str]:
        return self.repository.files(self.commit.hash)

    @cached_property
    def whole(self) -> Source:
        return _WholeCommit(self)

    def paths(self) -> Collection[str]:
        return self.ids.keys()

    def file_id(self, path: str) -> str | None:
        return self.ids.get(path)

    def read(self, path: str) -> bytes | None:
        return self.repository.blob(self.ids[path], path) if path in self.ids else None

    def read_all(self, paths: Collection[str]) -> Iterator[bytes]:
        return self.repository.blobs([(self.ids[path], path) for path in paths])


class _WholeCommit(Source):
    def __init__(self, needed: GitSource) -> None:
        self._needed, self._repository = needed, needed.repository
        self._provided: set[str] = set()

    @property
    def revision(self) -> RevisionId:
        return self._needed.revision

    @cached_property
    def _ids(self) -> dict[str, str]:
        return self._repository.files(self._needed.commit.hash, whole=True)

    def paths(self) -> Collection[str]:
        return self._ids.keys()

    def file_id(self, path: str) -> str | None:
        return self._ids.get(path)

    def prefetch(self, paths: Collection[str]) -> None:
        if wanted := {self._ids[path] for path in paths if path in self._ids} - self._provided:
            self._repository.provide(wanted)
            self._provided |= wanted

    def read(self, path: str) -> bytes | None:
        if is_needed(path):
            return self._needed.read(path)
        if path not in self._ids:
            return None
        self.prefetch([path])
        return text_only(self._repository.blob(self._ids[path], path))
