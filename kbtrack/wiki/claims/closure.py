"""`unchanged`: whether a definition, with all that it reaches, or a file is as at the stamp."""

from __future__ import annotations

from kbtrack.code.closure import Closure, unmatched
from kbtrack.code.fate import Succession
from kbtrack.code.files import CodeFile
from kbtrack.code.outlines import Symbol
from kbtrack.support.words import count, listing
from kbtrack.wiki.claims import limits
from kbtrack.wiki.claims.results import Absent, Mistyped, Undecided
from kbtrack.wiki.claims.symbols import outside_package, resolve_name, undecided_if_unfollowable
from kbtrack.workspace.revision import Revision


def _closure(revision: Revision, name: str, dotted: str) -> Closure:
    try:
        return Closure(revision.code.symbols, dotted, limits.DEFINITIONS)
    except RecursionError:
        raise Undecided(f"What {name} reaches is nested too deeply to follow.") from None


def _called(file: CodeFile, symbols: list[Symbol]) -> list[Symbol]:
    """Some definitions, with those of their file that they name, and so on."""
    reached = list(symbols)
    for symbol in reached:
        words = {token.text for token in file.words(symbol.line, symbol.last)}
        reached += [s for s in file.symbols if s.name in words and s not in reached]
    return reached


def _text_unchanged(
    file: CodeFile, symbols: list[Symbol], then: Revision, now: Revision
) -> tuple[bool, str]:
    succession = Succession(then.code, now.code)
    if not symbols:
        new = succession.file(file.path)
        same = new and file.code == new.code
        return bool(same), f"{file.path} " + (f"as in {then.name}" if same else "changed")
    reached = _called(file, symbols)
    for symbol in reached:
        fate = succession.definition((file, symbol))
        if fate.kind == "gone":
            return False, f"it no longer reaches {symbol.name}"
        if fate.kind == "changed" and fate.place:
            return False, f"{symbol.name} ({fate.place.path}:{fate.place.first}) changed"
    return True, f"{count(len(reached), 'definition')} as in {then.name}"


def _closures_unchanged(name: str, before: Closure, after: Closure, then: str) -> tuple[bool, str]:
    added, lost = unmatched(after, before), unmatched(before, after)
    old = {part.short for part in before.parts.values()}
    if changed := [f"{p.short} ({p.file}:{p.line})" for p in added if p.short in old]:
        return False, f"{listing(changed, 3)} changed"
    if added:
        return False, f"it now reaches {listing([part.short for part in added], 3)}"
    if lost:
        return False, f"it no longer reaches {listing([part.short for part in lost], 3)}"
    if not (before.complete and after.complete):
        raise Undecided(
            f"{name} reaches over {limits.DEFINITIONS:,} definitions; name a smaller one."
        )
    return True, f"{count(len(after.parts), 'definition')} as in {then}"


def unchanged(name: str, then: Revision, now: Revision) -> tuple[bool, str]:
    """Whether it is as at the stamp, and the evidence."""
    meaning = resolve_name(now, name)
    if now.code.symbols.is_module(meaning):
        raise Mistyped(f"{name} is a module; name a function, class or constant in it.")
    if then.id.digest == now.id.digest:
        return True, "this is the revision of the stamp"
    try:
        earlier = resolve_name(then, name)
    except Absent:
        return False, f"it did not exist in {then.name}"
    if text := outside_package(then, earlier):
        return _text_unchanged(*text, then, now)
    with undecided_if_unfollowable():
        before, after = _closure(then, name, earlier), _closure(now, name, meaning)
        return _closures_unchanged(name, before, after, then.name)
