"""Releases: from the cache where it has them, and otherwise from the package index."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from kbtrack.source.base import RevisionId, Source
from kbtrack.source.pack import PackSource, pack_path, recall, remember, write_others, write_pack
from kbtrack.source.settings import IndexSetting, index_setting
from kbtrack.source.urls import redact
from kbtrack.support.cache import key_of, locked, read_entry, write_entry
from kbtrack.support.errors import SourceError

if TYPE_CHECKING:
    from packaging.version import Version

    from kbtrack.source.archive import Unpacked
    from kbtrack.source.index import Index, Offer

_LIST_LIFE_SECONDS = 24 * 3600


class UnavailableError(SourceError):
    """The index can't be asked, or doesn't have the release."""


def _version(revision: RevisionId) -> Version:
    from packaging.version import Version

    return Version(revision.name)


class Releases:
    def __init__(
        self, cache: Path, cwd: Path, offline: bool, notify: Callable[[str], None]
    ) -> None:
        self._cache, self._cwd, self._offline, self._notify = cache, cwd, offline, notify
        self._failure: SourceError | None = None
        self._wheels_only: list[Version] = []

    @cached_property
    def _setting(self) -> IndexSetting:
        return index_setting(self._cwd)

    @cached_property
    def _folder(self) -> Path:
        """Each index has its own names, since two may offer different archives of one version."""
        return Path("sources", "indexes", key_of(redact(self._setting.url or "").rstrip("/")))

    @cached_property
    def _index(self) -> Index:
        from kbtrack.source.index import Index

        return Index(self._setting)

    @cached_property
    def _offers(self) -> dict[Version, Offer] | None:
        """None if the index can't be asked. It is asked once in a run."""
        if self._offline:
            return None
        try:
            offers, self._wheels_only = self._index.listing()
        except SourceError as error:
            self._failure = error
            return None
        finals = [offer.revision for offer in offers.values() if offer.final]
        write_entry(self._cache / self._folder / "list", msgspec.json.encode(finals))
        return offers

    def _unavailable(self, what: str) -> UnavailableError:
        return UnavailableError(
            str(self._failure or f"{what} is not in the cache; run once without --offline.")
        )

    def _listed(self) -> list[RevisionId] | None:
        data = read_entry(self._cache / self._folder / "list")
        return msgspec.json.decode(data, type=list[RevisionId]) if data else None

    def all(self, fresh: bool = False) -> list[RevisionId]:
        listed, path = self._listed(), self._cache / self._folder / "list"
        if listed and not fresh and time.time() - path.stat().st_mtime < _LIST_LIFE_SECONDS:
            return listed
        if self._offers is not None:
            return [offer.revision for offer in self._offers.values() if offer.final]
        if listed:
            return listed
        if cached := self._cached_finals():
            self._notify("Without the index, only the cached releases are known.")
        return cached

    def _cached(self, name: str) -> list[RevisionId]:
        """The archives that were downloaded from any index under names that match a glob."""
        entries = sorted((self._cache / self._folder.parent).glob(f"*/{name}"))
        found = filter(None, (recall(self._cache, entry) for entry in entries))
        return list({revision.digest: revision for revision in found}.values())

    def _cached_finals(self) -> list[RevisionId]:
        by_name = {revision.name: revision for revision in self._cached("[0-9]*")}
        return sorted((r for r in by_name.values() if not _version(r).is_prerelease), key=_version)

    def latest(self) -> str:
        if self._offers is not None:
            if finals := self.all(fresh=True):
                if newer := [v for v in self._wheels_only if v > _version(finals[-1])]:
                    self._notify(
                        f"Taking {finals[-1].name} as latest: the index has only wheels of "
                        f"{newer[-1]}. With --repo, {newer[-1]} is read from its tag."
                    )
                return finals[-1].name
            raise UnavailableError(
                "The package index has no source archive of a final release of vLLM; "
                f"name a version, or check {self._setting.origin}."
            )
        listed = {revision.name for revision in self._listed() or ()}  # Without the yanked.
        cached = [r.name for r in self._cached_finals() if r.name in listed or not listed]
        if not cached:
            raise self._unavailable("A release of vLLM")
        why = "--offline forbids the network" if self._offline else "the index can't be reached"
        self._notify(f"Taking {cached[-1]}, the newest cached release, as latest: {why}.")
        return cached[-1]

    def open(self, name: str) -> Source:
        revision = recall(self._cache, self._folder / name) or self._obtain(name)
        rebuild, others = partial(self._rebuild, revision), partial(self._fetch_others, revision)
        return PackSource(self._cache, revision, rebuild, others)

    def _fetch_others(self, revision: RevisionId, target: Path) -> None:
        if self._offers is None:
            raise self._unavailable(f"The rest of vLLM {revision.name}, beside its Python,")
        offer = self._offer(revision.name, self._offers)
        with self._downloading(revision.name):
            if target.is_file():
                return
            self._notify(f"Downloading vLLM {revision.name} for the files beside its Python…")
            digest, unpacked = self._unpack(offer, others=True)
            if digest != revision.digest:
                raise SourceError(
                    f"The index now has another archive of vLLM {revision.name} than the cached "
                    "one; use the index that it came from, or run `kbtrack cache clear`."
                )
            write_others(target, unpacked.files)

    def _downloading(self, name: str) -> AbstractContextManager[None]:
        waiting = f"Waiting for another kbtrack to download vLLM {name}…"
        return locked(self._cache, f"release-{name}", lambda: self._notify(waiting))

    def _rebuild(self, revision: RevisionId) -> None:
        if not pack_path(self._cache, revision.digest).is_file():
            self._notify(f"The cached copy of vLLM {revision.name} is damaged.")
            renewed = self._obtain(revision.name)
        elif self._offers is None:
            raise self._unavailable(f"All of vLLM {revision.name}")
        else:
            with self._downloading(revision.name):
                renewed = self._download(self._offer(revision.name, self._offers))
        if renewed.digest != revision.digest:
            raise SourceError(
                f"The index now has another archive of vLLM {revision.name}; run the command again."
            )

    def _obtain(self, name: str) -> RevisionId:
        if self._offers is None:
            others = self._cached(name)
            if len(others) != 1:
                raise self._unavailable(f"vLLM {name}")
            self._notify(f"Using the archive of vLLM {name} that was cached from another index.")
            return others[0]
        offer = self._offer(name, self._offers)
        if offer.yanked:
            self._notify(f"vLLM {name} was yanked from the index.")
        name = offer.revision.name
        with self._downloading(name):
            same = (r for r in self._cached(name) if r.digest == offer.revision.digest)
            revision = recall(self._cache, self._folder / name) or next(same, None)
            revision = revision or self._download(offer)
            remember(self._cache, self._folder / name, revision)
        return revision

    def _offer(self, name: str, offers: dict[Version, Offer]) -> Offer:
        from packaging.version import Version

        if offer := offers.get(Version(name)):
            return offer
        finals = self.all(fresh=True)
        hint = f"the newest is {finals[-1].name}" if finals else f"check {self._setting.origin}"
        raise UnavailableError(f"vLLM {name} has no source archive on the package index; {hint}.")

    def _download(self, offer: Offer) -> RevisionId:
        name = offer.revision.name
        self._notify(f"Downloading vLLM {name}…")
        if not offer.revision.digest:
            self._notify(f"The index gives no SHA-256 for vLLM {name}, so it can't be checked.")
        digest, (files, listing) = self._unpack(offer)
        named = re.search(rb"commit_id = ['\"]g([0-9a-f]+)", files.get("vllm/_version.py", b""))
        commit = named[1].decode() if named else None
        revision = msgspec.structs.replace(offer.revision, digest=digest, commit=commit)
        write_pack(self._cache, revision, files, listing)
        return revision

    def _unpack(self, offer: Offer, others: bool = False) -> tuple[str, Unpacked]:
        """The archive's SHA-256 and its files."""
        from kbtrack.source.archive import read_archive

        name = offer.revision.name
        # One name, under the lock, so that what a killed run left is overwritten.
        archive = self._cache / "sources" / f"{name}.partial"
        try:
            archive.parent.mkdir(parents=True, exist_ok=True)
            digest = self._index.download(offer, archive)
            return digest, read_archive(archive, f"The archive of vLLM {name}", others)
        except OSError as error:
            raise SourceError(
                f"Cannot download vLLM {name} ({error.strerror or error}); "
                "set KBTRACK_CACHE_DIR to a folder with room."
            ) from None
        finally:
            archive.unlink(missing_ok=True)
