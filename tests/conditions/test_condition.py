import pytest

from kbtrack.conditions.condition import HARDWARE, Condition
from kbtrack.conditions.solver import Problem


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("True", []),
        ("cuda and 80 <= capability < 90", [("platform", "cuda"), ("device", "capability")]),
        ("installed('cuda') or not on_path('nvcc')", [("package", "cuda"), ("program", "nvcc")]),
        ("env('A', '1') != '0'", [("variable", "A")]),
        ("moe_backend in ('auto', 'layer.x')", [("setting", "moe_backend")]),
        ("layer.weight_shape[0] % 64 == 0", [("layer", "weight_shape")]),
        ("layer.key.scale.is_per_tensor()", [("layer", "key")]),
        ("default_dtype == torch.float16", [("model", "default_dtype")]),
        ("layer.key in (kStatic, GroupShape(1, 128))", [("layer", "key")]),
        ("unknown(\"installed('x')\")", [("unknown", "installed('x')")]),
    ],
)
def test_a_condition_knows_its_facts(text, facts):
    assert list(Condition.of(text).facts) == facts


def test_checks_carry_their_sign():
    condition = Condition.of("not (installed('a') and env('B') not in ('0', None))")
    assert [(check.text, check.negated, check.value) for check in condition.checks] == [
        ("installed('a')", True, None),
        ("env('B') == '0'", False, "'0'"),
        ("env('B') == None", False, "None"),
    ]


def test_clauses_are_chosen_by_their_facts_not_their_words():
    condition = Condition.of("(cuda or rocm) and installed('cuda') and capability > 75")
    assert condition.about(*HARDWARE).text == "(cuda or rocm) and capability > 75"


def test_text_that_is_no_expression_is_refused():
    with pytest.raises(SyntaxError):
        Condition.of("cuda and")


@pytest.mark.parametrize("text", ["moe_backend != 'auto'", "attention_backend is not None"])
def test_by_default_no_backend_is_asked_for(text):
    problem = Problem({})
    asked = problem.formula(Condition.of(text))
    assert problem.possible(asked)
    assert problem.possible(asked, problem.defaults()) is False
