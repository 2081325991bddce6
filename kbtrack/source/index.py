"""Talks to the package index."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import pypi_simple
import requests
from packaging.version import InvalidVersion, Version

from kbtrack.source.base import RevisionId
from kbtrack.source.progress import progress_bar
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


class Index:
    def __init__(self, url: str | None) -> None:
        url = url or pypi_simple.PYPI_SIMPLE_ENDPOINT
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise SourceError(
                "PIP_INDEX_URL or UV_INDEX_URL must be an http or https URL, "
                "with any password percent-encoded."
            )
        self._host = urlsplit(redact(url)).netloc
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
                    "check the network and PIP_INDEX_URL, or give a local archive."
                )
            time.sleep(pauses.pop(0))

    def offers(self) -> dict[Version, Offer]:
        """Oldest first."""
        try:
            page = self._patiently(
                "list vLLM's releases", lambda: self._client.get_project_page("vllm", TIMEOUT)
            )
        except (
            pypi_simple.NoSuchProjectError,
            pypi_simple.UnsupportedRepoVersionError,
            ValueError,
        ):
            raise SourceError(
                f"The package index at {self._host} has no readable page for vllm; "
                "check PIP_INDEX_URL, which usually ends in /simple."
            ) from None
        found: dict[Version, Offer] = {}
        for package in page.packages:
            try:
                version = Version(package.version or "")
            except InvalidVersion:
                continue
            if package.package_type == "sdist" and (version not in found or found[version].yanked):
                day = package.upload_time.date().isoformat() if package.upload_time else None
                digest = package.digests.get("sha256", "").lower()
                if digest and not re.fullmatch("[0-9a-f]{64}", digest):
                    digest = "0" * 64  # It names a file in the cache. No archive matches this one.
                revision = RevisionId(str(version), "release", digest, str(version), None, day)
                found[version] = Offer(revision, package.url, package.is_yanked)
        return dict(sorted(found.items()))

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

    def _fetch(self, offer: Offer, target: Path) -> str:
        # Credentials go only to the host that they were given for.
        own = offer.url.startswith(f"{self._scheme}://{self._host}/")
        get = self._client.s.get if own else requests.get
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
                            f"over {MAX_DOWNLOAD_BYTES >> 20} MB; check PIP_INDEX_URL."
                        )
                    stream.write(chunk)
                    digest.update(chunk)
                    report(f"vLLM {offer.revision.name}", done, total)
        if total and done < total:  # Older versions of urllib3 don't notice.
            raise requests.exceptions.ChunkedEncodingError
        return digest.hexdigest()
