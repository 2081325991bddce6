"""Talks to the package index."""

from __future__ import annotations

import hashlib
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pypi_simple
import requests
from packaging.version import InvalidVersion, Version

from kbtrack.source.base import RevisionId
from kbtrack.source.progress import progress_bar
from kbtrack.source.settings import IndexSetting
from kbtrack.source.urls import redact
from kbtrack.support.errors import SourceError

TIMEOUT = 30.0
PAUSES = (0.3, 1.0)
"""Seconds before the second and the third attempt."""
MAX_DOWNLOAD_BYTES = 1 << 30
_PASSING = (408, 429, 500, 502, 503, 504)
_T = TypeVar("_T")


@dataclass(frozen=True)
class Offer:
    """A source archive on the index. Its digest is empty if the index gives none."""

    revision: RevisionId
    url: str
    yanked: bool

    @property
    def final(self) -> bool:
        return not self.yanked and not Version(self.revision.name).is_prerelease


def _explain(error: requests.RequestException) -> tuple[str, bool]:
    """What went wrong, and whether to try again. The error's own text would show the URL."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        hint = ", so check the credentials" if status in (401, 403) else ""
        return f"it answered with HTTP {status}{hint}", status in _PASSING
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate or TLS failed; REQUESTS_CA_BUNDLE names a private CA", False
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return f"it timed out after {TIMEOUT:g} s", True
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was cut", True
    if isinstance(error, requests.ConnectionError):
        return "there is no connection", True
    return f"its answer was unusable: {type(error).__name__}", False


class Listing(NamedTuple):
    offers: dict[Version, Offer]
    """Oldest first."""
    wheels_only: list[Version]
    """The final releases that have no source archive."""


def _local_path(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))


class Index:
    def __init__(self, setting: IndexSetting) -> None:
        url, self._origin = setting.url or pypi_simple.PYPI_SIMPLE_ENDPOINT, setting.origin
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            is_local = parts.scheme == "file" and parts.netloc in ("", "localhost")
        except ValueError:
            usable = is_local = False
        if not (usable or is_local):
            raise SourceError(
                f"The index in {self._origin} must be an http or https URL, "
                "with any password percent-encoded, or a folder."
            )
        self._folder = _local_path(url) if is_local else None
        self._host = str(self._folder or urlsplit(redact(url)).netloc)
        credentials = requests.utils.get_auth_from_url(url)
        self._auth = (parts.username or "", "") if parts.password is None else credentials
        self._client = pypi_simple.PyPISimple(redact(url), self._auth if any(self._auth) else None)
        self._scheme = parts.scheme

    def _patiently(self, job: str, attempt: Callable[[], _T]) -> _T:
        pauses = list(PAUSES)
        while True:
            try:
                return attempt()
            except requests.RequestException as error:
                why, passing = _explain(error)
            if not (passing and pauses):
                raise SourceError(
                    f"Cannot {job} from the package index at {self._host} ({why}); "
                    f"check the network and {self._origin}, or give a local archive."
                )
            time.sleep(pauses.pop(0))

    def _page(self) -> pypi_simple.ProjectPage:
        if self._folder is None:
            return self._client.get_project_page("vllm", TIMEOUT)
        page = self._folder / "vllm" / "index.html"
        return pypi_simple.ProjectPage.from_html("vllm", page.read_bytes(), page.as_uri())

    def listing(self) -> Listing:
        try:
            page = self._patiently("list vLLM's releases", self._page)
        except (
            pypi_simple.NoSuchProjectError,
            pypi_simple.UnsupportedRepoVersionError,
            ValueError,
            OSError,
        ):
            raise SourceError(
                f"The package index at {self._host} has no readable page for vllm; "
                f"check {self._origin}, whose URL usually ends in /simple."
            ) from None
        offers: dict[Version, Offer] = {}
        wheels: set[Version] = set()
        for package in page.packages:
            try:
                version = Version(package.version or "")
            except InvalidVersion:
                continue
            if package.package_type == "wheel" and not (package.is_yanked or version.is_prerelease):
                wheels.add(Version(version.public))
            if package.package_type == "sdist" and (
                version not in offers or offers[version].yanked
            ):
                day = package.upload_time.date().isoformat() if package.upload_time else None
                digest = package.digests.get("sha256", "").lower()
                if digest and not re.fullmatch("[0-9a-f]{64}", digest):
                    digest = "0" * 64  # It names a file in the cache. No archive matches this one.
                revision = RevisionId(str(version), "release", digest, str(version), None, day)
                offers[version] = Offer(revision, package.url, package.is_yanked)
        return Listing(dict(sorted(offers.items())), sorted(wheels - offers.keys()))

    def download(self, offer: Offer, target: Path) -> str:
        """Gives the SHA-256, after checking it against the index's."""
        name, expected = offer.revision.name, offer.revision.digest
        digest = self._patiently(f"download vLLM {name}", lambda: self._fetch(offer, target))
        if expected and digest != expected:
            raise SourceError(
                f"The archive of vLLM {name} from {self._host} has a wrong SHA-256 digest "
                f"({digest[:12]}, not {expected[:12]}), so it was discarded; "
                "try again or use another index."
            )
        return digest

    def _copy(self, archive: Path, target: Path) -> str:
        if not archive.is_file():
            raise SourceError(
                f"The package index at {self._host} lists {archive}, which is no file."
            )
        shutil.copyfile(archive, target)
        with target.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _fetch(self, offer: Offer, target: Path) -> str:
        if self._folder and offer.url.startswith("file:"):  # A remote index can't name our files.
            return self._copy(_local_path(offer.url), target)
        # Credentials go only to the host that they were given for.
        is_same_host = offer.url.startswith(f"{self._scheme}://{self._host}/")
        get = self._client.s.get if is_same_host else requests.get
        digest, done = hashlib.sha256(), 0
        # Some servers label a .tar.gz as gzip-encoded, and it would arrive unpacked.
        headers = {"Accept-Encoding": "identity"}
        with get(offer.url, stream=True, timeout=TIMEOUT, headers=headers) as response:
            response.raise_for_status()
            response.raw.headers.pop("Content-Encoding", None)
            length = response.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else None
            with target.open("wb") as stream, progress_bar() as report:
                for chunk in response.iter_content(1 << 18):
                    done += len(chunk)
                    if done > MAX_DOWNLOAD_BYTES:
                        raise SourceError(
                            f"The archive of vLLM {offer.revision.name} is refused because it is "
                            f"over {MAX_DOWNLOAD_BYTES >> 20} MB; check {self._origin}."
                        )
                    stream.write(chunk)
                    digest.update(chunk)
                    report(f"vLLM {offer.revision.name}", done, total)
        if total and done < total:  # Older versions of urllib3 don't notice.
            raise requests.exceptions.ChunkedEncodingError
        return digest.hexdigest()
