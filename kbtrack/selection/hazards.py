"""Winners that can't run. Each hazard is data, and holds only while the code that it cites does."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from functools import cache

from kbtrack.selection.catalog import Excerpt, HazardRule
from kbtrack.selection.query import Query
from kbtrack.selection.records import ABOUT_HAZARD, Hazard, Unknown
from kbtrack.selection.rules import applies
from kbtrack.selection.simulation import Simulation

_COMMENT = {"py": r"#[^\n]*", "other": r"//[^\n]*|/\*.*?\*/"}


class Hazards:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._evidence = cache(self._look_up)
        self.doubted: dict[str, Unknown] = {}
        """The hazards that applied to some winner, but whose code has changed."""

    def of(self, query: Query, kernel: str) -> tuple[tuple[Hazard, ...], list[Unknown]]:
        """The hazards that hold, and the doubts of those that can no longer be confirmed."""
        holding, doubts = [], []
        for name, rule in self._sim.catalog.hazard.items():
            if applies(rule, self._sim, query, kernel):
                evidence = self._evidence(name, query.hardware.platform)
                if isinstance(evidence, Unknown):
                    doubts.append(self.doubted.setdefault(name, evidence))
                else:
                    holding.append(Hazard(message=rule.message, evidence=evidence))
        return tuple(holding), doubts

    def _look_up(self, name: str, platform: str) -> str | Unknown:
        rule, places = self._sim.catalog.hazard[name], []
        for excerpt in rule.rests_on:
            file, line = self._place(excerpt)
            if file and line:
                places.append(f"{file}:{line}")
            elif file or excerpt.file.endswith(".py"):
                return _doubt(name, f"{excerpt.text!r} is gone", file or excerpt.file, 1)
            else:  # An installed package has no C++, and is no safer for that.
                self.doubted[name] = _doubt(name, "this file is not at hand", excerpt.file, 1)
                places.append(f"{excerpt.file}, which is not at hand")
        if doubt := self._other_version(name, rule, platform):
            return doubt
        return "; ".join(filter(None, (*places, rule.source))) or "your configuration"

    def _place(self, excerpt: Excerpt) -> tuple[str | None, int | None]:
        """Where the text stands, whatever its white space and comments."""
        reader, folder = self._sim.program.reader, re.split(r"[*?[]", excerpt.file)[0]
        paths = [excerpt.file] if folder == excerpt.file else reader.search(folder)
        matching = [path for path in paths if fnmatchcase(path, excerpt.file) and reader.read(path)]
        pattern = r"\s*".join(map(re.escape, "".join(excerpt.text.split())))
        for path in matching:
            comment = re.compile(_COMMENT["py" if path.endswith(".py") else "other"], re.DOTALL)
            code = comment.sub(lambda match: "\n" * match[0].count("\n"), reader.text(path) or "")
            if match := re.search(pattern, code):
                return path, code.count("\n", 0, match.end()) + 1
        return next(iter(matching), None), None

    def _other_version(self, name: str, rule: HazardRule, platform: str) -> Unknown | None:
        """A library may have been mended in a version that was not read."""
        if rule.requirement is None:
            return None
        from packaging.requirements import Requirement

        checked, file = Requirement(rule.requirement), f"requirements/{platform}.txt"
        text = self._sim.program.reader.text(file) or ""
        pin = re.search(rf"^{re.escape(checked.name)}(?:\[.*\])?\s*==\s*([\w.]+)", text, re.M)
        if pin and checked.specifier.contains(pin[1], prereleases=True):
            return None
        line = text.count("\n", 0, pin.start()) + 1 if pin else 1
        return _doubt(name, f"it was confirmed only for {rule.requirement}", file, line)


def _doubt(name: str, reason: str, file: str, line: int) -> Unknown:
    return Unknown(expression=f"{ABOUT_HAZARD} {name} holds: {reason}", file=file, line=line)
