"""Checks claims at a revision, and tells a typo from a stale claim from one never true."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from kbtrack.source.base import RevisionId
from kbtrack.support.errors import InputError, KbtrackError
from kbtrack.wiki.claims.evidence import correction, explain
from kbtrack.wiki.claims.functions import Functions, Stamp
from kbtrack.wiki.claims.interpreter import Interpreter
from kbtrack.wiki.claims.names import Names
from kbtrack.wiki.claims.results import Absent, ClaimResult, Mistyped, NoValue, Undecided
from kbtrack.wiki.claims.roles import COMPARED, Use, uses_in
from kbtrack.wiki.claims.schemes import schemes_named
from kbtrack.wiki.claims.syntax import Parsed, choice_lists, parse_claim
from kbtrack.wiki.claims.values import jsonable, literal, shown, written
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.deployments.named import Deployments
    from kbtrack.deployments.records import CheckpointReport


@dataclass
class _Resolved:
    """A claim with its names looked up."""

    parsed: Parsed
    names: list[str] = field(default_factory=list)
    gone: dict[Use, str] = field(default_factory=dict)
    """A sentence for each name that the stamp has and the revision lacks."""


class Claims:
    """Claims are given without their `kb:`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._names: dict[Revision, Names] = {}
        self._functions: dict[tuple[Revision, str | None], Functions] = {}
        self._results: dict[tuple[str, Revision, str | None], ClaimResult] = {}

    def check(self, expression: str, rev: str | None, stamp: str | None = None) -> ClaimResult:
        """Whatever is wrong with the claim is in the result. It raises only if `rev` is not had."""
        return self._remembered(expression, self._workspace.revision(rev), self._stamp(stamp))

    def value(self, expression: str, rev: str | None, stamp: str | None = None) -> Any:
        """Any expression's value, fit for JSON. Raises `InputError` or `Undecided`."""
        return self._value(expression, self._workspace.revision(rev), self._stamp(stamp))

    def judge(
        self, expression: str, revision: Revision, stamp: Revision | None = None
    ) -> ClaimResult:
        """`check`, for revisions that are resolved."""
        since = Stamp(stamp.name, lambda: stamp) if stamp else None
        return self._remembered(expression, revision, since)

    def evaluate(self, expression: str, revision: Revision) -> Any:
        """`value`, for a revision that is resolved."""
        return self._value(expression, revision, None)

    def facts(self, expression: str, revision: Revision) -> list[str]:
        """What a claim looks up, in plain sentences."""
        interpreter = self._interpreter(parsed := parse_claim(expression), revision, None)
        with suppress(KbtrackError):
            interpreter.value(parsed.tree, {})
        told = (written(fact.plain) for fact in interpreter.facts.values())
        return [line for text in told for line in text.splitlines()]

    def uses(self, expression: str) -> list[Use]:
        """The strings of a claim, each with what it names. Raises `Mistyped`."""
        return self._uses(parse_claim(expression))

    def narrowed(self, expression: str, revision: Revision) -> str:
        """Without the choices of an `in […]` that a revision lacks, where it has others."""
        with suppress(KbtrackError):
            parsed = parse_claim(expression)
            absent = {use.node for use in self._uses(parsed) if self._is_absent(use, revision)}
            for choices in reversed(choice_lists(parsed)) if absent else ():
                if kept := [parsed.source(node) for node in choices.elts if node not in absent]:
                    start, end = parsed.span(choices)
                    expression = f"{expression[:start]}[{', '.join(kept)}]{expression[end:]}"
        return expression

    def _is_absent(self, use: Use, revision: Revision) -> bool:
        try:
            self._names_at(revision).check(use.role, use.text)
        except Absent:
            return True
        return False

    def _uses(self, parsed: Parsed) -> list[Use]:
        domains = self._workspace.catalog.domain.values()
        return uses_in(parsed, [domain.disabled_by for domain in domains if domain.disabled_by])

    def _stamp(self, name: str | None) -> Stamp | None:
        return Stamp(name, partial(self._workspace.revision, name)) if name else None

    def _value(self, expression: str, revision: Revision, stamp: Stamp | None) -> Any:
        try:
            parsed = self._resolve(expression, revision, stamp).parsed
            return jsonable(self._interpreter(parsed, revision, stamp).value(parsed.tree, {}))
        except Mistyped as error:
            raise Mistyped(_placed(error), error.column, error.fix) from None

    def _names_at(self, revision: Revision) -> Names:
        if revision not in self._names:
            deployments = [entry.name for entry in self._workspace.config.deployment]
            self._names[revision] = Names(revision, deployments)
        return self._names[revision]

    @cached_property
    def _deployments(self) -> Deployments:
        from kbtrack.deployments.named import Deployments

        return Deployments(self._workspace)

    def _deployed(self, name: str, revision: Revision) -> CheckpointReport:
        try:
            return self._deployments.answer(name, revision)
        except InputError as error:  # The claim is not at fault.
            raise Undecided(f"The deployment {name} can't be read. {error}") from None

    def _interpreter(self, parsed: Parsed, revision: Revision, stamp: Stamp | None) -> Interpreter:
        stamp = stamp if "unchanged" in parsed.code else None
        key = revision, stamp.name if stamp else None
        if key not in self._functions:
            self._functions[key] = Functions(self._names_at(revision), stamp, self._deployed)
        return Interpreter(parsed, self._functions[key])

    @cached_property
    def _stored(self) -> list[RevisionId]:
        try:
            return self._workspace.store.revisions()
        except KbtrackError:
            return []

    def _remembered(self, expression: str, revision: Revision, stamp: Stamp | None) -> ClaimResult:
        key = expression, revision, stamp.name if stamp else None
        if key not in self._results:
            self._results[key] = self._check(expression, revision, stamp)
        return self._results[key]

    def _check(self, expression: str, revision: Revision, stamp: Stamp | None) -> ClaimResult:
        self._names_at(revision)  # Trouble with the revision is not the claim's.
        resolved = None
        try:
            resolved = self._resolve(expression, revision, stamp)
            result = self._evaluate(resolved.parsed, revision, stamp)
        except Undecided as error:
            return ClaimResult("unknown", str(error))
        except Mistyped as error:
            names = resolved.names if resolved else ()
            return ClaimResult("broken", _placed(error), error.column, error.fix, tuple(names))
        if stamp and (resolved.gone or result.status == "broken"):
            result = self._with_history(resolved, result, revision, stamp)
        return replace(result, names=tuple(dict.fromkeys(resolved.names)))

    def _resolve(self, expression: str, revision: Revision, stamp: Stamp | None) -> _Resolved:
        resolved = _Resolved(parse_claim(expression))
        for use in self._uses(resolved.parsed):
            try:
                resolved.names += self._names_at(revision).check(use.role, use.text)
            except Absent as error:
                if stamp and (names := self._named_at(stamp, use)) is not None:
                    resolved.names += names
                    resolved.gone[use] = error.fact
                elif not self._is_history(use):
                    raise _in_string(resolved.parsed, use, error) from None
            except InputError as error:
                raise _in_string(resolved.parsed, use, error) from None
        return resolved

    def _named_at(self, other: Stamp, use: Use) -> tuple[str, ...] | None:
        try:
            return self._names_at(other.open()).check(use.role, use.text)
        except KbtrackError:
            return None

    def _stored_as(self, stored: RevisionId) -> Stamp:
        return Stamp(stored.name, partial(self._workspace.revision, stored.name))

    def _is_history(self, use: Use) -> bool:
        """Whether a stored snapshot has the name, so that a claim may say that it is gone."""
        if use.role not in COMPARED:
            return False
        word = use.text.strip("*?").encode(errors="replace")
        for stored in self._stored:
            # Opening a snapshot may cost an analysis, and a typo is in none.
            mentioned = word in self._workspace.store.path(stored.name).read_bytes()
            if mentioned and self._named_at(self._stored_as(stored), use) is not None:
                return True
        return False

    def _evaluate(self, parsed: Parsed, revision: Revision, stamp: Stamp | None) -> ClaimResult:
        interpreter = self._interpreter(parsed, revision, stamp)
        try:
            value = interpreter.value(parsed.tree, {})
        except Undecided as error:
            return ClaimResult("unknown", str(error))
        except NoValue as error:
            return ClaimResult("broken", str(error), has_no_value=True)
        if not isinstance(value, bool):
            message = f"A claim is true or false, but this is {shown(value)}; compare it."
            raise parsed.mistyped(parsed.tree, message)
        evidence = explain(parsed, interpreter.seen, value)
        if value:
            return ClaimResult("holds", evidence)
        fix = correction(parsed, interpreter.seen)
        return ClaimResult("broken", evidence, fix=fix)

    def _earlier(self, parsed: Parsed, other: Stamp, stamp: Stamp) -> ClaimResult:
        """The claim at another revision, which need not be at hand."""
        try:
            return self._evaluate(parsed, other.open(), stamp)
        except KbtrackError as error:
            return ClaimResult("unknown", str(error))

    def _as_at(self, stamp: Stamp, parsed: Parsed, revision: Revision) -> Parsed:
        """With an earlier revision's names, since a claim may have been mended after a rename."""
        from kbtrack.drift.diff import renames_between

        with suppress(KbtrackError):
            if later := [use for use in self._uses(parsed) if self._is_absent(use, stamp.open())]:
                former = {now: was for was, now in renames_between(stamp.open(), revision).items()}
                names = {use: former[use.text] for use in later if use.text in former}
                return parse_claim(_respelt(parsed, names))
        return parsed

    def _with_history(
        self, resolved: _Resolved, now: ClaimResult, revision: Revision, stamp: Stamp
    ) -> ClaimResult:
        then = self._earlier(self._as_at(stamp, resolved.parsed, revision), stamp, stamp)
        if now.status != "broken":
            if then.status != "holds":
                return now
            # It may hold only because the kernel has a new name.
            now = ClaimResult("broken", "")
        gone = [fact for fact in dict.fromkeys(resolved.gone.values()) if fact not in now.evidence]
        since = None
        if then.status == "holds" and (resolved.gone or now.has_no_value):
            from kbtrack.drift.diff import may_hide, renames_between

            heirs = renames_between(stamp.open(), revision) if resolved.gone else {}
            renamed = {use: heirs[use.text] for use in resolved.gone if use.text in heirs}
            if renamed and len(renamed) == len(resolved.gone):
                return self._under_new_names(resolved, renamed, revision, stamp)
            names = [use.text for use in resolved.gone]
            about = [*resolved.names, *self._schemes(resolved.parsed)]
            # These were looked for in the whole source, and not in what we could follow.
            is_certain = any(use.role in ("definition", "variable") for use in resolved.gone)
            snapshots = stamp.open().snapshot, revision.snapshot
            if not is_certain and (lost := may_hide(*snapshots, names, about)):
                cause = f"kbtrack has lost track at {lost.file}:{lost.line}: {lost.reason}"
                return ClaimResult("unknown", f"{cause.rstrip('.')}. True at its stamp.")
        if then.status == "holds":
            first = stamp.open().id
            since = self._first_failure(resolved, revision, stamp)
            ending = f"stale since {since}" if since else f"but not in the earlier {revision.name}"
            ending += " at the latest" * bool(since and self._skips_releases(first, since))
            history = f"True at its stamp {first.name}, {ending}."
        elif then.status == "broken":
            history = f"It was never true: it fails at its stamp, {stamp.open().name}."
        else:
            history = f"Whether it was true at its stamp {stamp.name} is unknown: {then.evidence}"
        evidence = " ".join(filter(None, [*gone, now.evidence, history]))
        return replace(now, evidence=evidence, at_stamp=then.status, stale_since=since)

    def _schemes(self, parsed: Parsed) -> list[str]:
        written = (use.text for use in self._uses(parsed) if use.role == "scheme")
        return [s.name for text in written for s in schemes_named(self._workspace.catalog, text)]

    def _under_new_names(
        self, resolved: _Resolved, renamed: dict[Use, str], revision: Revision, stamp: Stamp
    ) -> ClaimResult:
        mended = _respelt(resolved.parsed, renamed)
        result = self._remembered(mended, revision, None)
        told = dict.fromkeys(f"{use.text} is now named {name}." for use, name in renamed.items())
        verdict = "With that name it holds." if result.status == "holds" else result.evidence
        evidence = " ".join([*told, verdict, f"True at its stamp {stamp.open().name}."])
        since = self._first_failure(resolved, revision, stamp)
        return ClaimResult("broken", evidence, fix=mended, at_stamp="holds", stale_since=since)

    def _first_failure(self, resolved: _Resolved, revision: Revision, stamp: Stamp) -> str | None:
        """None if the revision is older than the stamp."""
        first, last = stamp.open().id, revision.id
        if first.date and last.date and self._workspace.precedes(last, first):
            return None
        for other in map(self._stored_as, self._between(first, last)):
            parsed = self._as_at(other, resolved.parsed, revision)
            status = self._earlier(parsed, other, stamp).status
            lacks = status == "holds" and None in (self._named_at(other, u) for u in resolved.gone)
            if status == "broken" or lacks:
                return other.name
        return last.name

    def _skips_releases(self, first: RevisionId, since: str) -> bool:
        """Whether the release before the first failure went unchecked."""
        failed = re.fullmatch(r"(\d+)\.(\d+)\.\d+", since)
        if not failed or first.name.startswith(f"{failed[1]}.{failed[2]}."):
            return False
        before = f"{failed[1]}.{int(failed[2]) - 1}."
        return not any(checked.name.startswith(before) for checked in (first, *self._stored))

    def _between(self, first: RevisionId, last: RevisionId) -> Iterator[RevisionId]:
        # Local trees have no date, so nothing tells in which order they came.
        precedes = self._workspace.precedes
        return (r for r in self._stored if r.date and precedes(first, r) and precedes(r, last))


def _respelt(parsed: Parsed, names: dict[Use, str]) -> str:
    text = parsed.text
    edits = {parsed.span(use.node): name for use, name in names.items()}
    for (start, end), name in sorted(edits.items(), reverse=True):
        text = text[:start] + literal(name) + text[end:]
    return text


def _placed(error: Mistyped) -> str:
    return f"Mistyped at column {error.column or 1}: {error}"


def _in_string(parsed: Parsed, use: Use, error: InputError) -> Mistyped:
    """An error about a string of the claim, placed as exactly as its spelling allows."""
    spelt = parsed.source(use.node)
    inner = getattr(error, "offset", 0) or (getattr(error, "column", None) or 1) - 1
    is_condition = use.role.endswith("condition") and spelt[1:-1] == use.text
    column = parsed.span(use.node)[0] + 1 + (1 + inner if is_condition else 0)
    spelling = getattr(error, "spelling", None) if use.role != "disabled" else None
    return Mistyped(str(error), column, spelling and parsed.replaced(use.node, literal(spelling)))
