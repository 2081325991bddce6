"""`X requires helper(args)`: the kernel's gates imply that the call is true."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kbtrack.conditions.notation import PLATFORMS, parse
from kbtrack.conditions.solver import Condition, counterexample
from kbtrack.selection import layout
from kbtrack.support.words import listing
from kbtrack.wiki.prose.check_lists import names_before
from kbtrack.wiki.prose.gates import shorten
from kbtrack.wiki.prose.lexicon import Lexicon, last_name
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.model import Item
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.sentence import Checked, Sentence
from kbtrack.wiki.prose.verdict import Found, judge

_VERB = re.compile(r"\b(?:(requires?|needs?)|gate[sd]? (?:only )?(?:on|by)) +(?:only +|both +)?")
_AFTER_SUBJECT = re.compile(
    r"(?:(?:\.| *'s +| +)(?:is_supported|can_implement)(?:\(\))?)?"
    r"(?: +(?:kernels?|classes|all|both|each|also|still|now|only|is|are|do|does|not|doesn't|don't"
    r"|no|longer|never|\([\w/, ]{1,100}\))){0,5} +"
)
_GATE_NAME = re.compile(r"(?:is_supported|can_implement)(?:\(\))? +\Z")
_OWN_GATE = re.compile(rf"(?:and|its|,) +{_GATE_NAME.pattern}")
_CALL = re.compile(r"(?:\w+\.){0,6}(\w{1,80})\(((?:[^()]|\([^()]{0,40}\)){0,80})\)")
_JOINT = re.compile(r" *(?:, *)?(?:(or|OR)|and|AND|plus|&&|\+|(?<=, )) *")
_QUALIFIED = re.compile(
    r" *(?:,? *(?:or|OR)\b|on\b|when|if\b|unless|for\b|to be|to return|[=!]=|is F)"
)
_EXPLAINED = re.compile(r" *(?:=|->|→|,? *(?:which|i\.e|that is|meaning))")


@dataclass(frozen=True)
class Call:
    helper: str
    """Its last name."""
    args: tuple[Any, ...]

    def __str__(self) -> str:
        return f"{self.helper}({', '.join(map(repr, self.args))})"


def _call(lexicon: Lexicon, match: re.Match[str]) -> Call | None:
    """A tracked helper with literal arguments. The end of its name will do, if that is unique."""
    names = lexicon.named(match[1]) or lexicon.definitions_matching(f"*_{match[1]}")
    helpers = {last_name(name) for name in names if lexicon.definitions[name].kind == "function"}
    try:
        args = ast.literal_eval(parse(f"[{match[2]}]"))
    except (SyntaxError, ValueError, TypeError):
        return None
    if len(helpers) != 1 or helpers & lexicon.gate_methods or type(args) is not list:
        return None
    return Call(helpers.pop(), tuple(args))


def _condition(revisions: Revisions, call: Call, rev: str) -> str | None:
    """When the call is true. None if the revision lacks the helper, or the call can't be made."""
    definitions = revisions.workspace.snapshot(rev).definitions
    names = [name for name in revisions.lexicon.named(call.helper) if name in definitions]
    conditions = {definitions[name].condition for name in names}
    if not call.args and len(conditions) == 1 and None not in conditions:
        return conditions.pop()
    methods = [
        n for n in names if n.startswith(layout.PLATFORMS_MODULE) and "." in definitions[n].short
    ]
    if not methods and len(names) != 1:
        return None
    from kbtrack.selection.symbolic import Verdict

    analysis = revisions.workspace.analysis(rev)
    world, explorer = analysis.world, analysis.explorer

    def work() -> Verdict:
        if methods:
            function = world.vm.attribute(world.current_platform(), call.helper)
        else:
            function = world.resolve(names[0])
        return Verdict(bool(world.vm.call(function, call.args)))

    found = explorer.explore(work)
    space = explorer.space([found])
    # A call that is never true is miswritten, as one with the wrong arguments is.
    return space.text(space.union(found.passing)) if found.passing else None


def _implied(
    revisions: Revisions, kernel: str, options: Sequence[Sequence[Call]], rev: str
) -> tuple[bool | None, str] | None:
    """Whether all calls of some option are true wherever the kernel passes, or else an example."""
    snapshot = revisions.workspace.snapshot(rev)

    def work() -> tuple[bool | None, str] | None:
        parts = [[_condition(revisions, call, rev) for call in calls] for calls in options]
        if any(None in own for own in parts):
            return None
        wanted = " or ".join(" and ".join(f"({text})" for text in own) for own in parts)
        asked_on = " or ".join(snapshot.platforms_of(kernel) or PLATFORMS)
        premise = f"({snapshot.kernels[kernel].machine_condition}) and ({asked_on})"
        case = counterexample(*(Condition(text, snapshot.vocabulary) for text in (premise, wanted)))
        return None if case.exists is None else not case.exists, case.example

    if kernel not in snapshot.kernels:
        return None
    return revisions.sources.recall(rev, ["requires", kernel, _written(options)], work)


def _written(options: Sequence[Sequence[Call]]) -> str:
    return " or ".join(" and ".join(map(str, calls)) for calls in options)


def _subjects(sentence: Sentence, verb: int) -> list[Ref]:
    before = [ref for ref in sentence.of_kind("kernel") if ref.end <= verb]
    if before and _AFTER_SUBJECT.fullmatch(sentence.text, before[-1].end, verb):
        return names_before(sentence, before[-1])
    if len(before) == 1 and _OWN_GATE.search(sentence.text[max(0, verb - 40) : verb]):
        return before
    pronoun = re.fullmatch(r"(?i)(?:it|they|both)(?: also| both| all)? +", sentence.text[:verb])
    return list(sentence.inherited) if pronoun else []


def _calls(lexicon: Lexicon, text: str, at: int) -> tuple[list[list[Call]], int]:
    """The options that `a() and b() or c()` gives, and where they end."""
    options: list[list[Call]] = [[]]
    end = at
    while (match := _CALL.match(text, at)) and (call := _call(lexicon, match)):
        options[-1].append(call)
        end = match.end()
        joint = _JOINT.match(text, end)
        if not joint:
            break
        options += [[]] if joint[1] else []
        at = joint.end()
    return [calls for calls in options if calls], end


def _raised_floor(revisions: Revisions, kernel: str, calls: Sequence[Call]) -> Item | None:
    """A gate of 80 still implies 75, but whoever wrote 75 meant the floor."""
    numbers = [arg for call in calls for arg in call.args if type(arg) is int]
    if revisions.same or not numbers or kernel not in revisions.old.kernels:
        return None
    was, now = revisions.gates.lowest(kernel)
    if was == now or was not in numbers:
        return None
    evidence = f"The lowest capability on which {kernel} passes was {was}, now {now or 'none'}."
    return Item("review", False, evidence)


def _check(
    revisions: Revisions, kernels: Sequence[str], options: list[list[Call]], sure: bool
) -> Found | Item | None:
    now = {k: found for k in kernels if (found := _implied(revisions, k, options, revisions.rev))}
    failing = [kernel for kernel, (implied, _) in now.items() if implied is False]
    vague = [kernel for kernel, (implied, _) in now.items() if implied is None]
    wanted = _written(options)
    if failing:
        then = [_implied(revisions, kernel, options, revisions.stamp) for kernel in failing]
        held = [k for k, found in zip(failing, then, strict=True) if found and found[0]]
        kernel = (held or failing)[0]
        condition = shorten(revisions.new.kernels[kernel].machine_condition)
        evidence = (
            f"{kernel} passes on {now[kernel][1]}, where {wanted} is false; "
            f"its gates are `{condition}` at {revisions.now}."
        )
        return Found(False, bool(held), evidence, sure=sure)
    if vague:
        unknowns = revisions.new.kernels[vague[0]].unknowns
        why = "".join(f": {u.expression} ({u.file}:{u.line})" for u in unknowns[:1])
        return Item(
            "unknown", True, f"Whether {vague[0]} requires {wanted} rests on an unknown{why}."
        )
    if not now:
        return None
    then = [_implied(revisions, kernel, options, revisions.stamp) for kernel in now]
    evidence = f"The gates of {listing(list(now), most=3)} imply {wanted}."
    return Found(True, all(found is None or found[0] for found in then), evidence)


def check_requires(revisions: Revisions, sentence: Sentence) -> Iterator[Checked]:
    text = sentence.own_words
    for verb in _VERB.finditer(text) if "(" in text else ():
        options, end = _calls(revisions.lexicon, text, verb.end())
        subjects = _subjects(sentence, verb.start()) if options else []
        if not subjects or sentence.is_past:
            continue
        kernels = list(dict.fromkeys(name for ref in subjects for name in ref.names))
        calls = [call for own in options for call in own]
        gates = [gate for kernel in kernels for gate in revisions.lexicon.kernels[kernel].gates]
        used = {last_name(name) for gate in gates for name in gate.uses}
        # "Gates on" may mean any dependence, and a family's name only some of its members.
        firm = verb[1] or not any(call.helper in used for call in calls)
        whole = all(len(ref.names) == 1 or "*" in ref.typed for ref in subjects)
        limited = _QUALIFIED.match(text, end) or re.search(
            r"(?i)\b(?:on|when|for|with)\b", text[: subjects[0].start]
        )
        found = _check(revisions, kernels, options, bool(firm and whole and not limited))
        span = subjects[0].start, end
        # A helper that the sentence goes on to explain is still watched.
        explained = verb.end() if _EXPLAINED.match(text, end) else end
        own_gate = _GATE_NAME.search(text, max(0, verb.start() - 30), verb.start())
        covered = [*(ref.span for ref in subjects), ((own_gate or verb).start(), explained)]
        if isinstance(found, Item):
            yield Checked(found, covered)
        elif found:
            yield judge(revisions, sentence, span, found, covered)
            for kernel in kernels if found.holds else ():
                if kernel in revisions.new.kernels:
                    yield Checked(_raised_floor(revisions, kernel, calls), ())
