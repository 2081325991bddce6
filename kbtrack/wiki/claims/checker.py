"""Checks claims at a revision, and tells a typo from a stale claim from one never true."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from kbtrack.snapshot.store import revision_order
from kbtrack.source.base import RevisionId
from kbtrack.support.errors import InputError, KbtrackError
from kbtrack.wiki.claims.evidence import correction, explain
from kbtrack.wiki.claims.functions import Functions
from kbtrack.wiki.claims.interpreter import Interpreter
from kbtrack.wiki.claims.names import Names
from kbtrack.wiki.claims.results import Absent, ClaimResult, Mistyped, NoValue, Undecided
from kbtrack.wiki.claims.roles import COMPARED, Use, uses_in
from kbtrack.wiki.claims.syntax import Parsed, parse_claim
from kbtrack.wiki.claims.values import jsonable, literal, shown
from kbtrack.workspace.workspace import Workspace


@dataclass
class _Reading:
    """A claim with its names looked up."""

    parsed: Parsed
    names: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    """A sentence for each name that the stamp has and the revision lacks."""


class Claims:
    """Claims are given without their `kb:`. Revisions and stamps are given by name."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._names: dict[str, Names] = {}
        self._functions: dict[tuple[str, str | None], Functions] = {}
        self._results: dict[tuple[str, str, str | None], ClaimResult] = {}

    def check(self, expression: str, rev: str | None, stamp: str | None = None) -> ClaimResult:
        """Whatever is wrong with the claim is in the result. It raises only if `rev` is not had."""
        key = expression, rev or self._workspace.rev(rev), stamp
        if key not in self._results:
            self._results[key] = self._check(*key)
        return self._results[key]

    def value(self, expression: str, rev: str | None, stamp: str | None = None) -> Any:
        """Any expression's value, fit for JSON. Raises `InputError` or `Undecided`."""
        rev = self._workspace.rev(rev)
        try:
            parsed = self._read(expression, rev, stamp).parsed
            return jsonable(self._interpreter(parsed, rev, stamp).value(parsed.tree, {}))
        except Mistyped as error:
            raise Mistyped(_placed(error), error.column, error.fix) from None

    def _names_at(self, rev: str) -> Names:
        if rev not in self._names:
            self._names[rev] = Names(self._workspace, rev)
        return self._names[rev]

    def _interpreter(self, parsed: Parsed, rev: str, stamp: str | None) -> Interpreter:
        stamp = stamp if "unchanged" in parsed.code else None
        if (rev, stamp) not in self._functions:
            self._functions[rev, stamp] = Functions(self._names_at(rev), stamp)
        return Interpreter(parsed, self._functions[rev, stamp])

    @cached_property
    def _stored(self) -> list[RevisionId]:
        try:
            return self._workspace.store.revisions()
        except KbtrackError:
            return []

    def _check(self, expression: str, rev: str, stamp: str | None) -> ClaimResult:
        self._names_at(rev)  # Trouble with the revision is not the claim's.
        reading = None
        try:
            reading = self._read(expression, rev, stamp)
            result = self._evaluate(reading.parsed, rev, stamp)
        except Mistyped as error:
            names = reading.names if reading else ()
            return ClaimResult("broken", _placed(error), error.column, error.fix, tuple(names))
        if stamp and (reading.gone or result.status == "broken"):
            result = self._with_history(reading, result, rev, stamp)
        return replace(result, names=tuple(dict.fromkeys(reading.names)))

    def _read(self, expression: str, rev: str, stamp: str | None) -> _Reading:
        reading = _Reading(parse_claim(expression))
        for use in uses_in(reading.parsed):
            try:
                reading.names += self._names_at(rev).check(use.role, use.text)
            except Absent as error:
                if stamp and (names := self._named_at(stamp, use)) is not None:
                    reading.names += names
                    reading.gone.append(error.fact)
                elif not self._is_history(use):
                    raise _in_string(reading.parsed, use, error) from None
            except InputError as error:
                raise _in_string(reading.parsed, use, error) from None
        return reading

    def _named_at(self, rev: str, use: Use) -> tuple[str, ...] | None:
        try:
            return self._names_at(rev).check(use.role, use.text)
        except KbtrackError:
            return None

    def _is_history(self, use: Use) -> bool:
        """Whether a stored snapshot has the name, so that a claim may say that it is gone."""
        if use.role not in COMPARED:
            return False
        word = use.text.strip("*?").encode(errors="replace")
        for revision in self._stored:
            # Opening a snapshot may cost an analysis, and a typo is in none.
            mentioned = word in self._workspace.store.path(revision.name).read_bytes()
            if mentioned and self._named_at(revision.name, use) is not None:
                return True
        return False

    def _evaluate(self, parsed: Parsed, rev: str, stamp: str | None) -> ClaimResult:
        interpreter = self._interpreter(parsed, rev, stamp)
        try:
            value = interpreter.value(parsed.tree, {})
        except Undecided as error:
            return ClaimResult("unknown", str(error))
        except NoValue as error:
            return ClaimResult("broken", str(error))
        if not isinstance(value, bool):
            message = f"A claim is true or false, but this is {shown(value)}; compare it."
            raise parsed.mistyped(parsed.tree, message)
        evidence = explain(parsed, interpreter.seen, value)
        if value:
            return ClaimResult("holds", evidence)
        return ClaimResult("broken", evidence, fix=correction(parsed, interpreter.seen))

    def _earlier(self, parsed: Parsed, rev: str, stamp: str) -> ClaimResult:
        """The claim at another revision, which need not be at hand."""
        try:
            return self._evaluate(parsed, rev, stamp)
        except KbtrackError as error:
            return ClaimResult("unknown", str(error))

    def _with_history(
        self, reading: _Reading, now: ClaimResult, rev: str, stamp: str
    ) -> ClaimResult:
        then = self._earlier(reading.parsed, stamp, stamp)
        if now.status != "broken":
            if then.status != "holds":
                return now
            # It may hold only because the kernel has a new name.
            now = ClaimResult("broken", "")
        gone = [fact for fact in dict.fromkeys(reading.gone) if fact not in now.evidence]
        stamp_name = self._names[stamp].snapshot.revision.name if stamp in self._names else stamp
        since = None
        if then.status == "holds":
            since = self._first_failure(reading, rev, stamp)
            checked = self._names[rev].snapshot.revision.name
            ending = f"stale since {since}" if since else f"but not in the earlier {checked}"
            ending += " at the latest" * bool(since and self._skips_releases(stamp, since))
            history = f"True at its stamp {stamp_name}, {ending}."
        elif then.status == "broken":
            history = f"It was never true: it fails at its stamp, {stamp_name}."
        else:
            history = f"Whether it was true at its stamp {stamp_name} is unknown: {then.evidence}"
        evidence = " ".join(filter(None, [*gone, now.evidence, history]))
        return replace(now, evidence=evidence, at_stamp=then.status, stale_since=since)

    def _first_failure(self, reading: _Reading, rev: str, stamp: str) -> str | None:
        """None if the revision is older than the stamp."""
        first, last = (self._names[name].snapshot.revision for name in (stamp, rev))
        if first.date and last.date and revision_order(last) < revision_order(first):
            return None
        for name in self._between(first, last):
            uses = uses_in(reading.parsed) if reading.gone else ()
            fails = self._earlier(reading.parsed, name, stamp).status == "broken"
            if fails or (name in self._names and None in (self._named_at(name, u) for u in uses)):
                return name
        return last.name

    def _skips_releases(self, stamp: str, since: str) -> bool:
        """Whether the release before the first failure went unchecked."""
        failed = re.fullmatch(r"(\d+)\.(\d+)\.\d+", since)
        checked = [self._names[stamp].snapshot.revision, *self._stored]
        if not failed or checked[0].name.startswith(f"{failed[1]}.{failed[2]}."):
            return False
        return not any(r.name.startswith(f"{failed[1]}.{int(failed[2]) - 1}.") for r in checked)

    def _between(self, first: RevisionId, last: RevisionId) -> Iterator[str]:
        for revision in self._stored:
            # Local trees have no date, so nothing tells in which order they came.
            if revision.date and revision_order(first) < revision_order(revision) < revision_order(
                last
            ):
                yield revision.name


def _placed(error: Mistyped) -> str:
    return f"Mistyped at column {error.column or 1}: {error}"


def _in_string(parsed: Parsed, use: Use, error: InputError) -> Mistyped:
    """An error about a string of the claim, placed as exactly as its spelling allows."""
    written = parsed.source(use.node)
    inner = getattr(error, "offset", 0) or (getattr(error, "column", None) or 1) - 1
    is_condition = use.role.endswith("condition") and written[1:-1] == use.text
    column = parsed.span(use.node)[0] + 1 + (1 + inner if is_condition else 0)
    spelling = getattr(error, "spelling", None) if use.role != "disabled" else None
    return Mistyped(str(error), column, spelling and parsed.replaced(use.node, literal(spelling)))
