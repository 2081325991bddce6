"""The cache's bare partial clone of a remote repository.

It holds commits and trees, and of the files only those that were asked for. The remote is named
in the environment of each fetch and nowhere on disk: credentials stay out of the cache, and git
has nobody to ask for a missing file, so it never fetches them one by one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from kbtrack.source.git import Done, Git
from kbtrack.source.progress import progress_bar
from kbtrack.source.repository import GitSource, Repository, UnknownRevisionError
from kbtrack.source.spelling import is_hash, split_steps
from kbtrack.source.urls import conceal, redact
from kbtrack.support.cache import key_of, locked, remove
from kbtrack.support.errors import SourceError
from kbtrack.support.words import count

STALL_SECONDS = 300.0
PROTOCOLS = ("https", "http", "ssh", "git", "file")
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_REMOTE_HEAD = "refs/kbtrack/HEAD"
_SETTINGS = {
    "remote.origin.promisor": "true",
    "remote.origin.partialCloneFilter": "blob:none",
    # For a git too old for GIT_NO_LAZY_FETCH: only our own fetches name the real program.
    "remote.origin.uploadpack": "false",
    "protocol.version": "2",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "fetch.writeCommitGraph": "false",
    "fetch.unpackLimit": "1",
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
}
_FETCH = (
    *("fetch", "--progress", "--filter=blob:none", "--no-tags", "--no-write-fetch-head"),
    *("--recurse-submodules=no", "--update-shallow", "--update-head-ok", "--prune", "--stdin"),
    "--upload-pack=git-upload-pack",
)
_PROGRESS = re.compile(r"([A-Z][a-z]+ [a-z]+): +\d+% \((\d+)/(\d+)\)")
_NOT_LET_IN = re.compile(r"Authentication failed|terminal prompts disabled|\(publickey")
_NO_SUCH_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised object")


class Mirror(Repository):
    def __init__(self, cache: Path, url: str, notify: Callable[[str], None], fetches: bool) -> None:
        shown = redact(url)
        key = key_of(shown.rstrip("/").removesuffix(".git"))
        super().__init__(cache / "git" / f"{key}.git", shown)
        self._cache, self._url, self._notify, self._fetches = cache, url, notify, fetches
        self._fetched: list[Sequence[str]] = []
        self._wanted: set[str] = set()
        self._resolved: set[str] = set()
        self._repaired = False

    @property
    def exists(self) -> bool:
        return (self.git_dir / "HEAD").is_file()

    def lookup(self, name: str) -> str | None:
        found = super().lookup(name) if self.exists else None
        self._resolved.update([found] if found else ())
        return found

    def resolve(self, name: str) -> str:
        base, steps = split_steps(name.removeprefix("origin/"))
        if is_hash(base) and (found := self.lookup(base + steps)):
            return found  # Only a hash can't have moved.
        ref = _REMOTE_HEAD if base == "HEAD" else base
        if not self._fetches:
            if (found := self.lookup(ref + steps)) is None:
                raise self._offline(name)
            self._notify(f"Taking {name} as it was last fetched, at {found[:12]}.")
            return found
        if base == "HEAD" or re.fullmatch(r"refs/(?!heads/|tags/)[\w./-]+", base):
            if not self._fetch_refs([f"+{base}:{ref}"]):
                raise UnknownRevisionError(f"{self.name} has no {base}; check the name or number.")
        else:
            self._fetch_refs(_BRANCHES_AND_TAGS)
        if is_hash(base) and len(base) == 40 and self.lookup(base) is None:
            self._fetch_commit(base)  # It may be a pull request's, on no branch.
        if (found := self.lookup(ref + steps)) is None:
            raise self._unknown(name)
        return found

    def _fetch_commit(self, full_hash: str) -> None:
        self._fetch_refs([f"+{full_hash}:refs/kbtrack/commits/{full_hash}"])

    def _offline(self, what: str) -> SourceError:
        return SourceError(f"The cache lacks {what} of {self.name}; run once without --offline.")

    def missing(self, ids: Collection[str]) -> list[str]:
        listed = "".join(f"{file_id}\n" for file_id in ids).encode()
        answers = self._output("cat-file", "--batch-check=here", "--buffer", stdin=listed)
        return [line.split()[0] for line in answers.splitlines() if line != "here"]

    def provide_commit(self, source: GitSource, others: Iterable[str] = ()) -> None:
        self.provide({*source.ids.values(), *others})

    def provide(self, ids: Collection[str]) -> None:
        self._wanted.update(ids)
        if not (lacking := self.missing(ids)):
            return
        if not self._fetches:
            raise self._offline(count(len(lacking), "file"))
        with self._lock():
            if not (lacking := self.missing(lacking)):
                return
            self._notify(f"Fetching {count(len(lacking), 'file')} from {self.name}…")
            done = self._fetch(lacking, "-c", "fetch.negotiationAlgorithm=noop")
        if done.status and (self._is_sound() or not self._repair()):
            raise self._failed(done)

    def _fetch_refs(self, refspecs: Sequence[str]) -> bool:
        """False if the remote has no such ref. Each is fetched once in a run."""
        if refspecs in self._fetched:
            return True
        with self._lock():
            self._notify(f"Fetching commits from {self.name}…")
            is_new = not self.exists
            done = self._fetch(refspecs)
            if done.status and not is_new and not self._is_sound():
                self._discard()
                done = self._fetch(refspecs)
            if done.status and is_new:
                remove(self.git_dir)
        if done.status and not _NO_SUCH_REF.search(done.err):
            raise self._failed(done)
        self._fetched += [] if done.status else [refspecs]
        return not done.status

    def _failed(self, done: Done) -> SourceError:
        advice = "check the URL and the network, or use --offline"
        if _NOT_LET_IN.search(done.reason):
            advice = "check the URL, and give credentials by a helper, an SSH key or the URL"
        reason = conceal(done.reason, self._url)
        return SourceError(f"Cannot fetch from {self.name} ({reason}); {advice}.")

    def _is_sound(self) -> bool:
        return not self._git.run("rev-list", "--all", "--quiet").status

    def _discard(self) -> None:
        self._notify(f"The cached clone of {self.name} is damaged; fetching it again.")
        remove(self.git_dir)
        self._fetched = []
        self._readers.pop(os.getpid(), None)

    def _repair(self) -> bool:
        if self._repaired or not self._fetches:
            return False
        self._repaired = True
        with self._lock():
            self._discard()
        self._fetch_refs(_BRANCHES_AND_TAGS)
        for commit in sorted(self._resolved):
            if self.lookup(commit) is None:
                self._fetch_commit(commit)
        self.provide(list(self._wanted))
        return True

    def _unreadable(self, why: str) -> SourceError:
        return SourceError(
            f"The cached clone of {self.name} is damaged ({why}); "
            "run without --offline, or run `kbtrack cache clear`."
        )

    @contextmanager
    def _lock(self) -> Iterator[None]:
        waiting = f"Waiting for another kbtrack to fetch from {self.name}…"
        with locked(self._cache, self.git_dir.name, lambda: self._notify(waiting)):
            yield

    def _prepare(self) -> None:
        """Create the clone, or clear away what an interrupted fetch left in it."""
        for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*", "objects/pack/*.keep"):
            for leftover in list(self.git_dir.glob(pattern)):
                remove(leftover)
        if not self.exists:
            remove(self.git_dir)
            self.git_dir.mkdir(parents=True)
            # Not the user's default: vLLM's objects, and our ids of files, are SHA-1.
            options = ("--quiet", "--bare", "--template=", "--object-format=sha1")
            done = Git(self.git_dir).run("init", *options)
            if done.status:
                raise SourceError(f"Cannot make a clone in {self.git_dir}: {done.reason}.")

    def _environment(self) -> dict[str, str]:
        settings = {"remote.origin.url": self._url, **_SETTINGS}
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        env = {
            "GIT_CONFIG_COUNT": str(first + len(settings)),
            "GIT_ALLOW_PROTOCOL": os.environ.get("GIT_ALLOW_PROTOCOL", ":".join(PROTOCOLS)),
            "GIT_TERMINAL_PROMPT": "0",
            # Or git asks a shallow remote for its boundary commit within each fetch, without end.
            "GIT_NO_LAZY_FETCH": "1",
        }
        for number, (key, value) in enumerate(settings.items(), first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env

    def _fetch(self, wanted: Sequence[str], *options: str) -> Done:
        self._prepare()
        git = Git(self.git_dir, [f"--git-dir={self.git_dir}", *options], self._environment())
        return _watch(git.start(*_FETCH, "origin", stdin="\n".join([*wanted, ""]).encode()))


def _watch(process: Any) -> Done:
    """Show a fetch's progress until it ends, or has been silent for too long."""
    chunks: SimpleQueue[bytes] = SimpleQueue()

    def listen(descriptor: int) -> None:
        while chunk := os.read(descriptor, 1 << 16):
            chunks.put(chunk)
        chunks.put(b"")
        os.close(descriptor)

    Thread(target=listen, args=[os.dup(process.stderr.fileno())], daemon=True).start()
    said = ""
    try:
        with progress_bar() as report:
            while chunk := chunks.get(timeout=STALL_SECONDS):
                said = said[-20_000:] + chunk.decode(errors="replace")
                for label, done, total in _PROGRESS.findall(said[-200:])[-1:]:
                    report(label, int(done), int(total))
        return Done(process.proc.wait(), b"", said)
    except Empty:
        return Done(1, b"", f"it timed out after {STALL_SECONDS:g} s of silence")
    finally:
        process.proc.terminate()
        process.proc.wait()
