import ast
from textwrap import dedent

import pytest

from kbtrack.drift.diff.refactors import normal_form
from tests.tiny import SELECTORS

LOOP = """
def pick(kernels, off):
    for kernel in kernels:
        if kernel.name in off or not kernel.fits():
            continue
        weight = kernel.weight() + BASE
        if weight != 0:
            return kernel
    raise ValueError(kernels)
"""
SKIP = "kernel.name in off or not kernel.fits()"
WEIGH = "weight = kernel.weight() + BASE"
SAME = {
    "inverted": """
        def pick(kernels, off):
            for kernel in kernels:
                if kernel.name not in off and kernel.fits():
                    weight = kernel.weight() + BASE
                    if weight == 0:
                        pass
                    else:
                        return kernel
            raise ValueError(kernels)
        """,
    "a test extracted": LOOP.replace(SKIP, "skips(no=off, k=kernel)")
    + 'def skips(k, no):\n    "Why."\n    return k.name in no or not k.fits()',
    "a value extracted": LOOP.replace(WEIGH, "weight = weigh(kernel)")
    + "def weigh(k):\n    return k.weight() + BASE",
    "a statement extracted": LOOP.replace("raise ValueError(kernels)", "give_up(kernels)")
    + "def give_up(tried):\n    raise ValueError(tried)",
    "the body extracted": "def pick(a, b):\n    return inner(a, b)\n"
    + LOOP.replace("pick", "inner"),
}
DIFFERENT = {
    "a branch swapped": LOOP.replace("weight != 0", "weight == 0"),
    "and for or": LOOP.replace(" or ", " and "),
    "tests in another order": LOOP.replace(SKIP, "not kernel.fits() or kernel.name in off"),
    "break for continue": LOOP.replace("continue", "break"),
    "pass for continue": LOOP.replace("continue", "pass"),
    "arguments swapped": LOOP.replace(SKIP, "skips(off, kernel)")
    + "def skips(k, no):\n    return k.name in no or not k.fits()",
    "a local that the helper can't see": LOOP.replace(SKIP, "skips(kernel)")
    + "def skips(k):\n    return k.name in off or not k.fits()",
    "a decorated helper": LOOP.replace(WEIGH, "weight = weigh(kernel)")
    + "@cache\ndef weigh(k):\n    return k.weight() + BASE",
    "a return that only leaves the helper": LOOP.replace(
        "if weight != 0:\n            return kernel", "take(weight, kernel)"
    )
    + "def take(weight, kernel):\n    if weight != 0:\n        return kernel",
}


def form(text):
    function, *helpers = ast.parse(dedent(text)).body
    return normal_form(function, {helper.name: helper for helper in helpers})


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_same_code_written_another_way(text):
    assert form(text) == form(LOOP)


@pytest.mark.parametrize("text", DIFFERENT.values(), ids=DIFFERENT)
def test_other_code(text):
    assert form(text) != form(LOOP)


def test_a_lone_branch_keeps_its_side():
    text = "def f(x):\n    if {}x:\n        g()\n    h()"
    assert form(text.format("")) != form(text.format("not "))


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        ("a > b", "b < a", "a < b"),
        ("a >= 1", "1 <= a", "1 < a"),
        ("a in {1, 2}", "a in (1, 2)", "a in (1,)"),
    ],
)
def test_a_comparison_written_another_way(one, same, other):
    one, same, other = (form(f"def f(a, b):\n    return {test}") for test in (one, same, other))
    assert one == same != other


def test_a_test_grouped_another_way():
    text = "def f(a, b, c):\n    if {}:\n        g()"
    tests = "a or b or c", "not (not a and not b) or c", "(a and b) or c"
    one, same, other = (form(text.format(test)) for test in tests)
    assert one == same != other


def test_a_renamed_helper_is_known_by_its_code():
    text = "def f(x):\n    return 1 + {0}(x.y)\ndef {0}(y):\n    return y * {1}"
    assert form(text.format("g", 2)) == form(text.format("h", 2)) != form(text.format("h", 3))


def test_a_refactored_selector_is_not_behavioural(kb, tree):
    edits = [
        (SELECTORS, "kernel.__name__ in envs.VLLM_DISABLED_KERNELS", "_is_off(kernel)"),
        (SELECTORS, "", "def _is_off(k):\n    return k.__name__ in envs.VLLM_DISABLED_KERNELS\n"),
        (SELECTORS, 'if backend() != "auto":', 'if backend() == "auto":\n        pass\n    else:'),
    ]
    (change,) = kb("diff", tree(), tree(*edits), "--format", "json").json["changes"]
    assert (change["subject"], change["behavioural"]) == ("init_nvfp4_linear_kernel", False)
