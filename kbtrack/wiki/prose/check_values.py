"""`CONSTANT=[…]` and `X.get_min_capability()=N`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kbtrack.selection import layout
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.wiki.claims import Undecided, constants
from kbtrack.wiki.claims.values import literal
from kbtrack.wiki.prose.lexicon import last_name
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.model import Fix, Span
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.sentence import Checked, Sentence
from kbtrack.wiki.prose.verdict import Found, judge

_VERBS = "is|are|equals|returns|gives|of|was|not|no|longer|now|still"
_IS = rf"(?: {{0,12}}(?:==?|:|->|→)|(?: +(?:{_VERBS})){{1,3}}) {{0,3}}"
_ENDS = r"(?![\w%]|\.\d| *[-+*/x×] *\d| +(?:times|or)\b)"
_WHOLE = r"(?!`?,? {0,3}(?:\+|(?:plus|minus|except|or)\b))"
_VALUE = re.compile(
    rf"{_IS}(\[[^\[\]]{{0,600}}\]{_WHOLE}|\([^()]{{0,600}}\)|\{{[^{{}}]{{0,600}}\}}"
    rf"|(?:-?\d{{1,18}}|True|False|None|(?:torch|scalar_types)\.\w+){_ENDS})"
)
_ITEM = re.compile(r"-?\d+|[A-Za-z_][\w.]*|'[^']*'|\"[^\"]*\"")
_FLOOR = re.compile(rf"{layout.FLOOR_METHOD}(?:\(\))?{_IS}(-?\d{{1,4}}){_ENDS}")
_OWNER = re.compile(r"(?: *'s|\.|:)? *")
_DESCRIBED = re.compile(
    r"\b([A-Za-z]{3,20}) ([A-Za-z]{3,20}s)(?: are|:| of)? +(\[[^\[\]]{1,600}\])"
)
_OUR_FOLDERS = layout.KERNELS_DIR, layout.QUANTIZATION_DIR
_SET_BY_USER = re.compile(r"(?i)\b(?:set|sets|setting|export|pass|with|try|change|edit)\w* +\Z")


def _items(text: str) -> list[str] | None:
    """The parts of a flat value, by their last names. None for anything else."""
    inner = text[1:-1] if text[:1] in "[({" else text
    parts = [part.strip() for part in inner.split(",") if part.strip()]
    if not all(_ITEM.fullmatch(part) for part in parts):
        return None
    return [last_name(part.strip("'\"")) for part in parts]


def _equal(written: str, value: str | None) -> bool:
    ours, theirs = _items(written), _items(value or "?")
    if ours is None or theirs is None or value is None:
        return False
    return sorted(ours) == sorted(theirs) if "{" in (written[0], value[0]) else ours == theirs


def value_of(revisions: Revisions, name: str, rev: str) -> str | None:
    """A constant's value or a variable's default as text, from the snapshot if it has it."""
    known = revisions.workspace.snapshot(rev).definitions.get(name)
    if known and (known.value or known.condition):
        return known.value
    try:
        value = literal(constants.lookup(revisions.workspace, name, rev).value)
    except (InputError, Undecided):
        return None
    return re.sub(r'"((?:torch|scalar_types)\.\w+)"', r"\1", value)


def _in_style(written: str, value: str) -> str:
    """With the writer's brackets, spacing and length of names."""
    if "." not in written:
        value = re.sub(r"\b(?:torch|scalar_types)\.", "", value)
    if written[0] not in "[({" or value[0] not in "[({":
        return value
    inner = value[1:-1].rstrip(", ")
    tight = "," in written and ", " not in written
    return f"{written[0]}{inner.replace(', ', ',') if tight else inner}{written[-1]}"


def _used_by_kernels(revisions: Revisions, sentence: Sentence) -> set[str]:
    refs = [*sentence.inherited, *sentence.of_kind("kernel")]
    known = (
        s.kernels.get(k) for ref in refs for k in ref.names for s in (revisions.old, revisions.new)
    )
    return {name for kernel in filter(None, known) for gate in kernel.gates for name in gate.uses}


def _compare(
    revisions: Revisions, sentence: Sentence, names: Sequence[str], span: Span, sure: bool
) -> Found | None:
    written = sentence.text[slice(*span)]
    now = {n: value for n in names if (value := value_of(revisions, n, revisions.rev))}
    now = {name: value for name, value in now.items() if _items(value) is not None}
    held = [n for n in now if _equal(written, value_of(revisions, n, revisions.stamp))]
    meant = held or [name for name in now if _equal(written, now[name])] or list(now)
    if not meant or _items(written) is None:
        return None
    holds = any(_equal(written, now[name]) for name in meant)
    known = revisions.lexicon.definitions
    told = [f"{known[n].short if n in known else n} is {now[n]}" for n in meant[:3]]
    single = len({now[name] for name in meant}) == 1
    unmarked = "`" not in sentence.raw[slice(*span)]
    fix = Fix(*span, _in_style(written, now[meant[0]])) if single and unmarked else None
    return Found(holds, bool(held), f"{listing(told)} at {revisions.now}.", fix, sure and single)


def _home(revisions: Revisions, name: str) -> str:
    try:
        return constants.lookup(revisions.workspace, name, revisions.rev).file
    except (InputError, Undecided):
        return ""


def _constant(revisions: Revisions, sentence: Sentence, ref: Ref) -> Checked | None:
    match = _VALUE.match(sentence.text, ref.end)
    if not match or _SET_BY_USER.search(sentence.text[max(0, ref.start - 12) : ref.start]):
        return None
    used = _used_by_kernels(revisions, sentence)
    names = [name for name in ref.names if name in used] or ref.names or [ref.typed]
    # An untracked name with a number may be a setting of the writer's, or another project's.
    home = "" if ref.names else _home(revisions, ref.typed)
    if layout.module_name(home) == layout.ENVS_MODULE:
        return None
    sure = bool(ref.names) or match[1][0] == "[" or home.startswith(_OUR_FOLDERS)
    found = _compare(revisions, sentence, names, match.span(1), sure)
    return judge(revisions, sentence, (ref.start, match.end()), found) if found else None


def check_constants(revisions: Revisions, sentence: Sentence) -> Iterator[Checked]:
    for ref in sentence.refs:
        if ref.kind == "constant" and (checked := _constant(revisions, sentence, ref)):
            yield checked
    for match in _DESCRIBED.finditer(sentence.own_words) if "[" in sentence.text else ():
        # "group sizes [32, 64]" is the constant of that name which the kernel's gates use.
        ending = f"{match[1]}_{match[2]}".upper()
        names = sorted(n for n in _used_by_kernels(revisions, sentence) if n.endswith(ending))
        if found := _compare(revisions, sentence, names, match.span(3), sure=False):
            yield judge(revisions, sentence, match.span(), found)


def _declared_floor(revisions: Revisions, owner: str, rev: str) -> int | None:
    """That of a kernel, or of any other class, such as a loader's."""
    workspace = revisions.workspace
    if owner in revisions.lexicon.kernels:
        kernel = workspace.snapshot(rev).kernels.get(owner)
        return kernel.min_capability if kernel else None

    def work() -> int | None:
        from kbtrack.wiki.claims.symbols import definition_named

        method = f"{definition_named(workspace, owner, rev)}.{layout.FLOOR_METHOD}"
        world = workspace.analysis(rev).world
        found = world.value(lambda: world.vm.call(world.resolve(method), ()))
        return found if type(found) is int else None

    try:
        return revisions.sources.recall(rev, ["floor", owner], work)
    except (InputError, Undecided):
        return None


def _owners(sentence: Sentence, at: int) -> tuple[Sequence[str], int]:
    """Whose method is named at an offset, and where that name starts."""
    for ref in sentence.of_kind("kernel"):
        if ref.end <= at and _OWNER.fullmatch(sentence.text, ref.end, at):
            return ref.names, ref.start
    lead = sentence.text[max(0, at - 80) : at]
    if other := re.search(r"\b([A-Z]\w+)\.\Z", lead):
        return [other[1]], at - len(other[0])
    if sentence.inherited and lead.lower().split() == ["its"]:
        return sentence.inherited[0].names, 0
    return (), at


def check_floors(revisions: Revisions, sentence: Sentence) -> Iterator[Checked]:
    for match in _FLOOR.finditer(sentence.own_words):
        owners, start = _owners(sentence, match.start())
        floors = {name: _declared_floor(revisions, name, revisions.rev) for name in owners}
        now = {name: floor for name, floor in floors.items() if floor is not None}
        if not now:
            continue
        claimed = int(match[1])
        held = [n for n in now if _declared_floor(revisions, n, revisions.stamp) == claimed]
        meant = held or [name for name in now if now[name] == claimed] or list(now)
        actual = {now[name] for name in meant}
        told = listing([f"{name}.{layout.FLOOR_METHOD}() is {now[name]}" for name in meant])
        fix = Fix(*match.span(1), str(min(actual))) if len(actual) == 1 else None
        found = Found(claimed in actual, bool(held), f"{told} at {revisions.now}.", fix)
        yield judge(revisions, sentence, (start, match.end()), found)
