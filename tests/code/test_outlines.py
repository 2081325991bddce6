import ast
from pathlib import Path

import pytest

import kbtrack
from kbtrack.code.files import CodeFile
from kbtrack.code.outlines import first_line
from kbtrack.code.paths import Paths
from tests.code.sources import code

AWKWARD = '''
TEXT = """
def not_a_function():
    pass
"""
LOW, HIGH = 1, \\
    2


@outer(
    "def also_not():",  # )
)
class Shelf(
    Base,
):
    width: int
    if TEXT:
        depth = {"a": [
    1]}

    async def fill(
        self,
        level: int = 3,
    ): return level
# A comment at the margin.

    def empty(self):
        local = 1

        def inner():
            return 'it\\'s ('
        # After its last statement.
'''


def parsed(body, prefix="", in_function=False):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield prefix + node.name, first_line(node), node.lineno, node.end_lineno
            inside = not isinstance(node, ast.ClassDef)
            yield from parsed(node.body, f"{prefix}{node.name}.", inside)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not in_function:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            for name in getattr(target, "elts", [target]):
                if isinstance(name, ast.Name):
                    yield prefix + name.id, node.lineno, node.lineno, node.end_lineno
        else:
            for field in ("body", "handlers", "cases", "orelse", "finalbody"):
                yield from parsed(getattr(node, field, ()), prefix, in_function)


def test_the_outline_of_python_is_that_of_its_syntax_tree():
    package = Path(kbtrack.__file__).parent
    for text in (AWKWARD, *(path.read_text("utf-8") for path in package.glob("code/*.py"))):
        symbols = CodeFile("a.py", text.encode()).symbols
        assert [(s.name, *s[2:]) for s in symbols] == list(parsed(ast.parse(text).body))


def test_syntax_that_this_python_lacks_hides_no_definition():
    file = CodeFile("a.py", b"def first[T](x: T):\n    return $x\n\n\ndef second():\n    pass\n")
    assert [(s.name, s.line, s.last) for s in file.symbols] == [("first", 1, 2), ("second", 5, 6)]


def test_cuda_has_functions_records_and_macros():
    file = code({
        "csrc/a.cu": """
            #define TWICE(x) \\
              (2 * (x))
            namespace demo {
            template <typename T>
            __global__ void __launch_bounds__(64) scale(T* __restrict__ out, int n = 4) {
              out[0] = n;
            }
            struct Plan {
              int& size() { return n; }
            };
            void Plan::run(int n) { scale<float><<<1, 2>>>(nullptr, n); }
            }
            """
    }).file("csrc/a.cu")  # fmt: skip
    assert [tuple(symbol) for symbol in file.symbols] == [
        ("TWICE", "macro", 1, 1, 2),
        ("scale", "function", 4, 5, 7),
        ("Plan", "class", 8, 8, 10),
        ("Plan.size", "function", 9, 9, 9),
        ("Plan.run", "function", 11, 11, 11),
    ]
    assert file.named("Plan::run") == file.named("run") == [file.symbols[-1]]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a/b/c.py", ["a/b/c.py"]),
        ("c.py", ["a/b/c.py", "x/a/b/c.py"]),
        ("b/bc.py", []),
        ("x/.../c.py", ["x/a/b/c.py"]),
        ("a/…/b/c.py", ["a/b/c.py", "x/a/b/c.py"]),
        (".../d/bc.py", ["d/bc.py"]),
    ],
)
def test_a_path_is_found_by_its_end(written, meant):
    assert Paths(["a/b/c.py", "x/a/b/c.py", "d/bc.py"]).ending(written) == meant
