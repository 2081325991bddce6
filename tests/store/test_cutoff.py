"""A cache never changes an answer, and an edit of what nobody read costs no analysis."""

import ast
import sys

import pytest

from kbtrack.selection import program
from kbtrack.snapshot import format
from kbtrack.source.bodies import ParsedFile
from kbtrack.source.reads import Trace
from kbtrack.support.results import Results
from kbtrack.wiki.history import history
from kbtrack.workspace.parts import Parts
from tests.source.helpers import FLOOR_80, Run
from tests.tiny import HELPERS, KERNELS, LOADER, SELECTORS

UNREAD = "def warm_up(size):\n    return size\n\n\n"
BASE = [
    (HELPERS, "PACKED_FLOOR = 75", f"{UNREAD}PACKED_FLOOR = 75"),
    (KERNELS, "@dataclass", f"{UNREAD}@dataclass"),
    (LOADER, "class QuarkConfig", f"{UNREAD}class QuarkConfig"),
]
LONGER = "size += 1\n    # And again.\n    return size + 1"
LAST_METHOD = '"wants FBGEMM"\n'
APPLY = (KERNELS, LAST_METHOD, f"{LAST_METHOD}\n    def apply(self, x):\n        return x\n")
UNREAD_EDITS = {
    "a helper's file": [(HELPERS, "return size", LONGER)],
    "a kernel's file": [(KERNELS, "return size", LONGER)],
    "a loader's file": [(LOADER, "return size", LONGER)],
    "a class's last method": [(KERNELS, "return x\n", "y = x\n        return y\n")],
    "all of them": [(path, "return size", LONGER) for path in (HELPERS, KERNELS, LOADER)],
}
READ_EDITS = {
    "a constant": [FLOOR_80],
    "a helper": [(HELPERS, "if not current_platform.is_cuda():", "if current_platform.is_cuda():")],
    "a reason": [(KERNELS, "the card is too old", "no such card")],
    "a comment on an entry": [(SELECTORS, "the last resort", "the very last")],
    "a new call of a selector": [(LOADER, "return size", "return init_nvfp4_linear_kernel()")],
    "a syntax error": [(HELPERS, "return size", "return return")],
    "a function that now runs": [
        (HELPERS, "return size", "global PACKED_FLOOR\n    PACKED_FLOOR = size"),
        (HELPERS, "", "warm_up(90)\n"),
    ],
}


@pytest.fixture
def use_cache(monkeypatch, tmp_path):
    return lambda name: monkeypatch.setenv("KBTRACK_CACHE_DIR", str(tmp_path / name))


@pytest.mark.parametrize("name", [*UNREAD_EDITS, *READ_EDITS])
def test_a_snapshot_after_another_equals_one_from_an_empty_cache(tree, use_cache, name):
    edited = tree(*BASE, APPLY, *(UNREAD_EDITS | READ_EDITS)[name])
    use_cache("warm")
    Run().snapshot(tree(*BASE, APPLY))
    warm = Run()
    reached = format.encode(warm.snapshot(edited))
    assert warm.analyses == (name in READ_EDITS)
    use_cache("empty")
    assert reached == format.encode(Run().snapshot(edited))


def test_a_result_reached_commit_by_commit_equals_one_from_an_empty_cache(repo, use_cache):
    steps = [[], *UNREAD_EDITS.values(), *READ_EDITS.values(), UNREAD_EDITS["all of them"], []]
    commits = [repo.tiny("Step", *BASE, APPLY, *edits) for edits in steps]
    claim, span = 'selects("nvfp4_w4a4", "sm75")', f"{commits[0]}..main"
    use_cache("warm")
    walker = Run(repo=str(repo.path))
    followed = history(walker, claim, span)
    reached = [format.encode(walker.snapshot(commit)) for commit in commits]
    assert history(Run(repo=str(repo.path)), claim, span) == followed
    winners = []
    for commit, data in zip(commits, reached, strict=True):
        use_cache(commit)
        alone = Run(repo=str(repo.path)).snapshot(commit)
        assert format.encode(alone) == data
        winners.append(alone.outcomes["nvfp4_w4a4", "sm75", "default"].kernel)
    changes = [(c, b) for c, a, b in zip(commits[1:], winners, winners[1:], strict=False) if a != b]
    assert [(change.revision, change.after) for change in followed.changes] == changes


SOURCES = [
    "def f(): return 1\n",
    "def f(\n    a): return a\n",
    "class A:\n    def f(self):\n        '''é\nb'''\n        return 1; x = 2  # c\n    y = 1\n",
    "def f():\n    @g\n    def h():\n        pass\n",
    "def f():\n\treturn 1\n",
    "def f():\n x\ndef g():\n    return 'é';  # c\n",
    "class A:\n    def f(self):\n        return (\n)\n\n    # c\n",
    "def f(): \\\n  return 1\n",
    "try:\n    async def f():\n        await (\n  g\n).h()\nexcept E:\n    def f():\n        yield",
]


@pytest.mark.parametrize("text", SOURCES)
def test_an_opened_body_is_as_python_parses_it(text):
    first = ParsedFile(text)
    again = ParsedFile(text, first.extents)
    assert again.skeleton() == first.skeleton()
    trees = first.tree, again.tree, ast.parse(text)
    assert len({ast.dump(tree, include_attributes=True) for tree in trees}) == 1


def test_a_file_is_parsed_whole_once_and_again_after_an_edit(tree, monkeypatch):
    monkeypatch.setattr("kbtrack.selection.program._LARGE_FILE", 0)
    whole, parse = [], program._parse_file
    monkeypatch.setattr(program, "_parse_file", lambda *a: whole.append(a[0]) or parse(*a))

    def errors(*edits):
        analysis = Run().analysis(tree(*BASE, *edits))
        analysis.program.unit_at(HELPERS)
        return [error.where.file for error in analysis.program.syntax_errors]

    assert (errors(), errors(), whole) == ([], [], [HELPERS])
    broken = HELPERS, "return size", "return size size"
    assert errors(broken) == errors(broken) == [HELPERS]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="This Python reads it.")
@pytest.mark.parametrize(
    ("line", "newer"),
    [("type Tile = int", True), ("def f[T](x: T): ...", True), ("PACKED = = 1", False)],
)
def test_newer_syntax_says_that_a_newer_python_would_read_it(workspace, tree, line, newer):
    snapshot = workspace.snapshot(
        tree((HELPERS, "PACKED_FLOOR = 75", f"{line}\nPACKED_FLOOR = 75"))
    )
    (unknown,) = [unknown for unknown in snapshot.unfollowed if unknown.file == HELPERS]
    assert (unknown.line, "a newer Python would read it" in unknown.expression) == (6, newer)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is a second process used.")
def test_a_part_from_a_second_process_equals_one_from_this(tree, use_cache, monkeypatch):
    root = tree()
    use_cache("alone")
    alone = format.encode(Run().snapshot(root))
    use_cache("together")
    monkeypatch.setattr("kbtrack.workspace.parts._FEW_FILES", 0)
    monkeypatch.setattr("kbtrack.workspace.parts.has_second_core", lambda: True)
    run = Run()
    revision = run.revision(root)
    with run.parts.building(revision.source, revision._content, ["linear"]):
        pass
    revision.part("linear")
    assert run.analyses == 0
    assert format.encode(revision.snapshot) == alone


@pytest.mark.real
@pytest.mark.parametrize("domain", ["linear", "moe", "attention"])
def test_a_release_with_every_unread_function_rewritten(workspace, tmp_path, domain):
    release, parts = workspace.source("0.35.0"), Parts(workspace.catalog, Results(None), print)
    before = parts.built(release, "before", domain)
    uses = parts.results.get(parts._key("trace", domain, "before"), Trace).uses
    for path in release.paths():
        lines = release.read(path).split(b"\n")
        use = uses.get(path)
        shut = (
            set.intersection(*({*s.shut} for s in use.skeletons)) if use and use.skeletons else ()
        )
        for first, _ in sorted(shut, reverse=True):
            line = lines[first - 1]
            lines.insert(first - 1, line.removesuffix(line.lstrip()) + b"raise SystemExit")
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(b"\n".join(lines))
    edited = workspace.source(str(tmp_path))
    carried = parts.carried(edited, "after", domain)
    assert carried and carried.kernels != before.kernels
    fresh = Parts(workspace.catalog, Results(None), print).built(edited, "after", domain)
    assert [n for n, value in vars(fresh).items() if getattr(carried, n) != value] == []
