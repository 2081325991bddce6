import pytest

from kbtrack.code.fate import Succession
from kbtrack.code.files import FileLines
from tests.code.sources import code

A, B, CUDA = "vllm/a.py", "vllm/b.py", "csrc/a.cu"
PICK = """\
@cached
def pick(size, fast=True):
    # Small ones first.
    if size < 16 and fast:
        return "small one"
    total = size * 2
    return total
"""
OLD = f"LIMIT = 3\n\n\n{PICK}\n\ndef other():\n    return None\n"
WHOLE, TEST, COMMENT = (5, 10), (7, 8), (6, 6)


def follow(old, new, path, lines):
    fate = Succession(code(old), code(new)).lines(FileLines(path, *lines))
    return fate.kind, str(fate.place)


@pytest.mark.parametrize(
    ("lines", "was", "now", "kind", "place"),
    [
        (WHOLE, "LIMIT = 3", "LIMIT = 4", "same", "5-10"),
        (WHOLE, "LIMIT = 3", "LIMIT = 3\nMORE = 4", "moved", "6-11"),
        ((4, 10), "LIMIT = 3", "LIMIT = 3\nMORE = 4", "moved", "5-11"),
        (WHOLE, "Small ones first.", "Little ones\n    # first.", "moved", "5-11"),
        (WHOLE, "    # Small ones first.", '    """Picks."""', "same", "5-10"),
        (WHOLE, "(size, fast=True)", "(\n    size,\n    fast=True,\n)", "moved", "5-13"),
        (
            WHOLE,
            '"small one"',
            "(\n            'small '\n            'one'\n        )",
            "moved",
            "5-13",
        ),
        (WHOLE, "size * 2", "size * 3", "changed", "5-10"),
        (WHOLE, "small one", "smallone", "changed", "5-10"),
        (WHOLE, "@cached", "@traced", "changed", "5-10"),
        (WHOLE, "    return total", "    return total\n    log()", "changed", "5-11"),
        (WHOLE, "    total = size", "        total = size", "changed", "5-10"),
        (TEST, "size * 2", "size * 3", "same", "7-8"),
        (
            TEST,
            "size < 16 and fast:",
            "(\n        size < 16\n        and fast\n    ):",
            "moved",
            "7-11",
        ),
        (TEST, "size < 16 and fast", "size < (16 and fast)", "changed", "7-8"),
        (TEST, '"small one"', '"small one"\n        count()', "changed", "7-8"),
        (TEST, "and fast:", "and fast:  # Why not.", "same", "7-8"),
        ((6, 8), "    if size <", "    check()\n    if size <", "changed", "6-9"),
        ((9, 9), "    total = size * 2\n", "", "gone", "4-9"),
        ((5, 5), "size * 2", "size * 3", "same", "5"),
        ((5, 5), "fast=True", "fast=True, exact=False", "changed", "5"),
        (COMMENT, "ones first.", "ones\n    # first.", "moved", "6-7"),
        (COMMENT, "Small ones", "Large ones", "changed", "6"),
        ((1, 10), "LIMIT = 3", "import os\n\nLIMIT = 3", "moved", "3-12"),
    ],
)
def test_lines_within_their_file(lines, was, now, kind, place):
    assert was in OLD
    assert follow({A: OLD}, {A: OLD.replace(was, now)}, A, lines) == (kind, f"{A}:{place}")


WITHOUT = OLD.replace(PICK, "")


@pytest.mark.parametrize(
    ("before", "after", "lines", "kind", "place"),
    [
        ({}, {A: WITHOUT + PICK}, WHOLE, "moved", f"{A}:9-14"),
        ({}, {A: WITHOUT, B: PICK}, WHOLE, "moved", f"{B}:2-7"),
        ({}, {A: WITHOUT, B: PICK}, TEST, "moved", f"{B}:4-5"),
        ({}, {A: WITHOUT, B: PICK.replace("16", "32")}, WHOLE, "changed", f"{B}:2-7"),
        ({}, {B: OLD}, (1, 1), "moved", f"{B}:1"),
        ({}, {A: OLD.replace("pick", "choose")}, (9, 9), "same", f"{A}:9"),
        ({}, {A: WITHOUT}, WHOLE, "gone", "None"),
        ({}, {A: OLD.replace("pick", "choose")}, WHOLE, "gone", f"{A}:4-10"),
        # A twin that was always there is no move, unless the file now takes it from there.
        ({B: PICK}, {A: WITHOUT, B: PICK}, WHOLE, "gone", f"{B}:1-7"),
        (
            {B: PICK},
            {A: f"from vllm.b import pick\n{WITHOUT}", B: PICK},
            WHOLE,
            "moved",
            f"{B}:2-7",
        ),
    ],
)
def test_lines_across_files(before, after, lines, kind, place):
    assert follow({A: OLD, **before}, after, A, lines) == (kind, place)


def test_a_method_is_followed_into_a_new_base_but_not_into_a_stranger():
    method = "    def size(self):\n        return 4\n"
    old = {A: f"class Box:\n    kind = 1\n{method}"}
    inherits = {A: f"class Base:\n{method}\n\nclass Box(Base):\n    kind = 1\n"}
    assert follow(old, inherits, A, (3, 4)) == ("moved", f"{A}:2-3")
    assert follow(old, {A: inherits[A].replace("(Base)", "")}, A, (3, 4))[0] == "gone"


def test_a_setter_is_not_taken_for_its_getter():
    text = "class Box:\n    def n(self):\n        return 1\n\n    def n(self, n):\n        pass\n"
    assert follow({A: text}, {A: f"N = 1\n{text}"}, A, (5, 6)) == ("moved", f"{A}:6-7")


def test_the_hunk_has_the_files_own_numbers():
    new = code({A: "import os\n" + OLD.replace("size * 2", "size * 3")})
    assert Succession(code({A: OLD}), new).lines(FileLines(A, *WHOLE)).hunk.split("\n") == [
        "@@ -8,3 +9,3 @@",
        '         return "small one"',
        "-    total = size * 2",
        "+    total = size * 3",
        "     return total",
    ]


KERNEL = "// Scales.\nvoid scale(int n) {\n  int m = n * 2;  // twice\n  run(m);\n}\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "lines", "kind", "place"),
    [
        (CUDA, KERNEL, KERNEL.replace("// twice", "/* by\n two */"), (2, 5), "moved", "2-6"),
        (CUDA, KERNEL, KERNEL.replace("n * 2", "n\n * 2"), (3, 3), "moved", "3-4"),
        (CUDA, KERNEL, KERNEL.replace("n * 2", "n * 3"), (2, 5), "changed", "2-5"),
        (
            "CMakeLists.txt",
            "set(A 1)\nset(B 2)\n",
            "# New.\nset(A 1)\nset(B  2)\n",
            (2, 2),
            "moved",
            "3",
        ),
        ("requirements/a.txt", "a==1.0\nb==2\n", "a==1.0.post1\nb==2\n", (1, 1), "changed", "1"),
        ("docs/a.md", "Top\n\nIt runs fast.\n", "Top\n\nIt runs\nfast.\n", (3, 3), "moved", "3-4"),
    ],
)
def test_other_languages(path, old, new, lines, kind, place):
    assert follow({path: old}, {path: new}, path, lines) == (kind, f"{path}:{place}")


def test_a_name_that_many_files_define_is_not_followed_to_any_of_them():
    others = {f"vllm/m{n}.py": "logger = make()\n" for n in range(30)}
    old, new = (
        {A: "logger = make()\nN = 1\n", **others},
        {A: "N = 1\n", B: "logger = make()\n", **others},
    )
    assert follow(old, new, A, (1, 1)) == ("gone", "None")


def test_a_short_function_is_followed_only_where_its_file_went():
    attach = "def attach(app):\n    app.add(router)\n"
    others = {f"vllm/m{n}/api.py": attach for n in range(30)}
    was = "vllm/old/api.py"
    old = {was: f"N = 1\nM = 2\nK = 3\n{attach}", **others}
    rewritten = f"A = 4\nB = 5\nC = 6\nD = 7\n{attach}"
    moved, stranger = ({path: rewritten, **others} for path in ("vllm/new/api.py", B))
    assert follow(old, moved, was, (4, 5)) == ("moved", "vllm/new/api.py:5-6")
    assert follow(old, stranger, was, (4, 5))[0] == "gone"
