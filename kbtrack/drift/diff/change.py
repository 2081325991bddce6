"""What every kind of change has. Each family of kinds is defined beside the code that finds it."""

from __future__ import annotations

from typing import Any, ClassVar

import msgspec

from kbtrack.selection.records import LINEAR


class Excerpt(msgspec.Struct, frozen=True):
    file: str
    line: int
    end_line: int

    @classmethod
    def at(cls, file: str, line: int) -> Excerpt:
        return cls(file, line, line)


class Change(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind"):
    """One difference between two revisions. A subclass's tag is its `kind` in JSON."""

    subject: str
    behavioural: bool | None
    """Whether some machine and layer can tell. None where that can't be decided."""
    summary: str
    domain: str = LINEAR
    """The first of `domains`."""
    domains: list[str] = []
    before: Any = None
    after: Any = None
    example: str | None = None
    """One case in which the revisions differ. There may be many more."""
    kernels: list[str] = []
    """The kernels that it affects."""
    platforms: list[str] = []
    old_place: Excerpt | None = None
    new_place: Excerpt | None = None
    source_before: str | None = None
    source_after: str | None = None
    commit: str | None = None
    """The commit that caused it, where a repository is at hand."""

    from_sources: ClassVar[bool] = False
    """Whether it takes the sources to find this kind, and not just two snapshots."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def identity(self) -> tuple[str, ...]:
        """What stays the same about it, whichever two revisions around it are compared."""
        return self.kind, self.subject

    def names(self, name: str) -> bool:
        """Whether it is about this kernel, registry or definition."""
        return name == self.subject or name in self.kernels
