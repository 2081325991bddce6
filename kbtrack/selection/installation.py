"""What is installed beside one revision of vLLM, and how that revision was compiled."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from kbtrack.selection import probes
from kbtrack.selection.catalog import Catalog, Hardware, shipped
from kbtrack.source.reads import Reader

ONLINE = "online"
"""Listed like a package of a software set: every set has it, unless it removes it."""

_IMAGE = {
    "implementation_name": "cpython", "implementation_version": "3.12.0", "os_name": "posix",
    "platform_python_implementation": "CPython", "platform_release": "6.8.0",
    "platform_system": "Linux", "platform_version": "", "python_full_version": "3.12.0",
    "python_version": "3.12", "sys_platform": "linux",
}  # fmt: skip
"""What a requirement's marker sees in vLLM's image. None of it comes from this computer."""

_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(?:\./)?(\S+)")
_COMMENT_OR_OPTION = re.compile(r"(?:^|\s)(?:#|--).*")
_ANY_VERSION = Version("0")


@cache
def _requirement(line: str) -> Requirement | None:
    try:
        return Requirement(_COMMENT_OR_OPTION.sub("", line).strip(" \t\\"))
    except InvalidRequirement:
        return None


def _lowest(requirement: Requirement) -> Version:
    bounds = [_ANY_VERSION]
    for specifier in requirement.specifier:
        if specifier.operator in ("==", "===", ">=", ">", "~="):
            with suppress(InvalidVersion):
                bounds.append(Version(specifier.version.removesuffix(".*")))
    return max(bounds)


def _applies(requirement: Requirement, arch: str) -> bool:
    try:
        marker = requirement.marker
        return marker is None or marker.evaluate({**_IMAGE, "platform_machine": arch})
    except (ValueError, LookupError):  # It compares what can't be compared, so pip would stop.
        return False


class Installation:
    """What the software sets hold at one revision."""

    def __init__(self, catalog: Catalog, reader: Reader) -> None:
        self.catalog = catalog
        self.reader = reader
        self._required = cache(self._read_requirements)
        self.optional = cache(self._optional)
        self.probe = cache(self._probe)

    def _listed(self, *names: str) -> Iterator[Requirement]:
        files = list(names)
        for name in files:
            for line in (self.reader.text(f"requirements/{name}") or "").splitlines():
                if included := _INCLUDE.match(line.strip()):
                    files += {included[1]} - {*files}
                elif requirement := _requirement(line):
                    yield requirement

    def _read_requirements(self, platform: str, arch: str) -> dict[str, Version | None]:
        """The lowest version of each distribution. None for one that its marker rules out."""
        versions: dict[str, Version | None] = {}
        for requirement in self._listed("common.txt", f"{platform}.txt"):
            name = canonicalize_name(requirement.name)
            if _applies(requirement, arch):
                versions[name] = _lowest(requirement)
            else:
                versions.setdefault(name, None)
        return versions

    def required(self, platform: str) -> dict[str, tuple[int, ...]]:
        """The lowest version of each distribution, by its name with underscores."""
        versions = self._required(platform, "x86_64").items()
        return {name.replace("-", "_"): version.release for name, version in versions if version}

    def _optional(self, name: str, platform: str, arch: str = "x86_64") -> frozenset[str]:
        """The optional packages and programs in a software set."""
        software = self.catalog.software[name]
        base = software.extends
        present = set(self.optional(base, platform, arch) if base else [ONLINE])
        required = self._required(platform, arch) if software.requirements else {}
        for package, bringers in self.catalog.packages.items():
            for bringer in filter(None, map(_requirement, bringers)):
                version = required.get(canonicalize_name(bringer.name))
                if version is not None and version >= _lowest(bringer):
                    present.add(package)
        for key, added in software.add.items():
            present.update(added if key == platform else ())
        return frozenset(present - set(software.remove))

    def always(self, name: str, hardware: Hardware) -> bool | None:
        """Whether a package that is not optional is there. None if nothing says."""
        by_platform = self.catalog.platform_packages
        if any(name in names for names in by_platform.values()):
            return name in by_platform.get(hardware.platform, ())
        required = self._required(hardware.platform, hardware.arch)
        distribution = canonicalize_name(name)
        return required[distribution] is not None if distribution in required else None

    def _probe(self, name: str) -> str | Literal[False] | None:
        """A compiled probe as a Python module. None if it is not found, False without any C++."""
        if not self.reader.search(probes.FOLDER):
            return False
        return probes.read_probe(self.reader, name, shipped("libraries")["probes"]["macros"])
