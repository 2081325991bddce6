"""Reads one note's sentences: as claims where the words allow it, and else for their names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

from kbtrack.selection import layout
from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.prose import about_gates, about_order, about_outcomes, backing, notations
from kbtrack.wiki.prose.clauses import Clause
from kbtrack.wiki.prose.context import Context
from kbtrack.wiki.prose.lexer import tokens_of
from kbtrack.wiki.prose.lexicon import Lexicon
from kbtrack.wiki.prose.model import Item, Mention, SentenceResult, Statement
from kbtrack.wiki.prose.readings import Proposal, Setup
from kbtrack.wiki.prose.spans import Token, kinds_of
from kbtrack.wiki.prose.verdict import judge
from kbtrack.wiki.prose.watch import Watcher
from kbtrack.workspace.revision import Revision

LONGEST = 4_000
"""The characters of a statement that are read."""
MOST_CLAIMS = 600
"""A clause with more readings than this is left alone."""
_SHORT = 200
_PROPOSERS = (about_order.propose, about_gates.propose, about_outcomes.propose)
_CODE = re.compile(rf"Kernel|Backend|Experts|KERNELS|{layout.FLOOR_METHOD}|\) *=|[A-Z]_[A-Z0-9]")
_SUBJECTS = (
    r"fp[468]|int[48]|w[n\d]a\d|awq|gptq|\d.bit|flash|deep.?(?:gemm|seek)|trt|tensorrt|cute"
    r"|gpt.?oss|attention|mla|moe|expert|channel|tensor|block"
)


class NoteReader:
    """One serves all the notes of a run."""

    def __init__(self, claims: Claims) -> None:
        self._reader = cache(partial(_Reader, claims))

    def read(
        self, statements: Sequence[Statement], revision: Revision, stamp: Revision | None
    ) -> list[SentenceResult]:
        """One result for each statement of a note. Without a stamp, nothing is watched."""
        return self._reader(revision, stamp).note(statements) if statements else []


class _Reader:
    def __init__(self, claims: Claims, revision: Revision, stamp: Revision | None) -> None:
        snapshots = [at.snapshot for at in dict.fromkeys(filter(None, (stamp, revision)))]
        lexicon = Lexicon(revision.catalog, snapshots)
        self._setup = Setup(claims, lexicon, revision, stamp)
        self._watcher = Watcher(lexicon, stamp, revision) if stamp else None
        self._lex = lru_cache(500)(lambda text: tokens_of(lexicon, text[:LONGEST]))
        families = "|".join(map(re.escape, sorted(lexicon.family_words)))
        # Ignoring case would make the pattern ten times slower.
        subject = re.compile(f"{_SUBJECTS}|{families}")
        self._has_subject = lru_cache(50)(lambda t: subject.search(t.lower()) or _CODE.search(t))

    def note(self, statements: Sequence[Statement]) -> list[SentenceResult]:
        context, nothing = Context(statements, self._lex), SentenceResult()
        return [
            self._read(context, at, statement)
            if self._may_tell(context, at, statement)
            else nothing
            for at, statement in enumerate(statements)
        ]

    def _may_tell(self, context: Context, at: int, statement: Statement) -> bool:
        if statement.claims:
            return True
        # Most sentences of most notes name nothing of ours, and are not even cut into words.
        leads = context.leads(at) if len(statement.text) < _SHORT else ()
        if not any(map(self._has_subject, (statement.text, *leads))):
            return False
        setup, tokens = self._setup, context.tokens(at)
        if any(_is_exact(setup.lexicon, token) for token in tokens):
            return True
        is_code = notations.may_have_notation(setup, statement.text[:LONGEST], tokens)
        return bool(is_code or _whole_clauses(context, at, statement)) and context.is_fact(at)

    def _proposals(self, context: Context, at: int, statement: Statement) -> Iterator[Proposal]:
        written = notations.propose(self._setup, statement.text[:LONGEST], context.tokens(at))
        clauses = _whole_clauses(context, at, statement)
        if not (written or clauses) or not context.is_fact(at):
            return
        yield from written
        for clause in clauses:
            proposals = (propose(self._setup, clause) for propose in _PROPOSERS)
            proposal = next(filter(None, proposals), None)
            if proposal and sum(len(p.readings) for p in proposal.propositions) <= MOST_CLAIMS:
                yield replace(proposal, unsure=proposal.unsure or clause.unsure)

    def _read(self, context: Context, at: int, statement: Statement) -> SentenceResult:
        setup, tokens = self._setup, context.tokens(at)
        judged = (judge(setup, proposal) for proposal in self._proposals(context, at, statement))
        items = sorted(filter(None, judged), key=lambda item: item.start)
        names = [token for token in tokens if _is_exact(setup.lexicon, token)]
        mentions = tuple(mention for token in names for mention in self._mentions(token))
        taken = (*((i.start, i.end) for i in items), *((t.start, t.end) for t in names))
        if statement.claims:
            warnings = tuple(backing.warnings(setup, tokens, statement.claims, items))
            return SentenceResult(
                self._despite(statement.claims, items), mentions, warnings, (), taken
            )
        suggested = [item.claim for item in items if item.claim and item.status == "holds"]
        unread = [t for t in names if not any(i.start <= t.start < i.end for i in items)]
        if unread and not kinds_of(tokens) & {"past", "version", "denial"}:
            suggested += backing.suggestions(setup, tokens, unread)
            if self._watcher:
                items += self._watcher.items(unread, tokens, context.topic(at))
        return SentenceResult(tuple(items), mentions, (), tuple(dict.fromkeys(suggested)), taken)

    def _despite(self, claims: Sequence[str], items: list[Item]) -> tuple[Item, ...]:
        """A claim speaks for its sentence, unless it holds and the sentence is false."""
        false = tuple(item for item in items if item.status == "broken")
        setup = self._setup
        results = (setup.claims.judge(claim, setup.revision, setup.stamp) for claim in claims)
        return false if false and all(result.status == "holds" for result in results) else ()

    def _mentions(self, token: Token) -> Iterator[Mention]:
        snapshot, span = self._setup.lexicon.snapshot, (token.start, token.end)
        if token.kind == "registry":
            name = token.values[0]
            node = f"registry:{name}" if name in snapshot.registries else None
            yield Mention("registry", name, node, *span)
        else:
            for name in token.values[0].classes:
                node = f"kernel:{name}" if name in snapshot.kernels else None
                yield Mention("kernel", name, node, *span)


def _whole_clauses(context: Context, at: int, statement: Statement) -> list[Clause]:
    is_heading = statement.position.role == "heading"
    clauses = context.clauses(at) if len(statement.text) <= LONGEST else ()
    return [clause for clause, is_fact in clauses if is_fact and _is_whole(clause, is_heading)]


def _is_whole(clause: Clause, is_heading: bool) -> bool:
    """Whether every word is known. A heading must also have a verb to say anything."""
    if clause.kinds & {"unknown", "quotation", "call", "brackets", "circumstance", "blocked"}:
        return False
    return not is_heading or bool(clause.kinds & {"is", "selects", "runs", "sits", "requires"})


def _is_exact(lexicon: Lexicon, token: Token) -> bool:
    """A class's name in the wrong case is a citation's business."""
    if token.kind != "kernel":
        return token.kind == "registry"
    is_misspelt = (
        token.text.endswith("Kernel") and token.text.rpartition(".")[2] not in lexicon.kernels
    )
    return bool(token.values[0].is_exact) and not is_misspelt
