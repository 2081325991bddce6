"""A fourth domain, which the product knows nothing about: samplers, described in kbtrack.toml."""

import itertools

import pytest

from kbtrack.api import Request, Workspace, select
from kbtrack.conditions.condition import Condition

SAMPLERS = "vllm/sample/samplers.py"
FEATURES = [f"feature_{number}" for number in range(24)]
PARAMETERS = ", ".join(f"{name}: bool" for name in FEATURES)
TESTS = "".join(
    f"        if {name} and not cls.has({name!r}):\n            reasons.append('no {name}')\n"
    for name in FEATURES
)
SOURCE = f"""
import enum

from vllm.platforms import current_platform


class Sampler:
    features = ()
    least = 0

    @classmethod
    def has(cls, name):
        return name in cls.features

    @classmethod
    def objections(cls, top_k: int, {PARAMETERS}):
        reasons = []
        if top_k > 64 and not current_platform.has_device_capability(90):
            reasons.append("top_k is too large")
        if cls.least and not current_platform.has_device_capability(cls.least):
            reasons.append("the card is too old")
{TESTS}
        return reasons


class FusedSampler(Sampler):
    least = 90
    features = {tuple(FEATURES[1:])}


class PlainSampler(Sampler):
    features = {tuple(FEATURES)}


class DebugSampler(PlainSampler):
    pass


class Kind(enum.Enum):
    FUSED = "Fused"
    MISSING = "absent.MissingSampler"
    PLAIN = "Plain"
    DEBUG = "Debug"


def class_of(kind):
    if kind is Kind.MISSING:
        from fbgemm_gpu import MissingSampler

        return MissingSampler
    return {{Kind.FUSED: FusedSampler, Kind.PLAIN: PlainSampler, Kind.DEBUG: DebugSampler}}[kind]


def pick(top_k, wanted, forced):
    given = {{name: name == wanted for name in {FEATURES}}}
    for kind in [Kind[forced]] if forced != "auto" else [Kind.FUSED, Kind.MISSING, Kind.PLAIN]:
        try:
            sampler = class_of(kind)
        except ImportError:
            continue
        if not sampler.objections(top_k, **given):
            return kind, sampler
    raise LookupError("No sampler fits.")
"""
CONFIG = """
[domain.sampling]
title = "samplers"
home = "vllm/sample/"
module = "vllm.sample.samplers"
bases = ["Sampler"]
verdict = "reasons"
refusals = ["LookupError"]
backend = "sampler"
driver = "from edge import fact"
parameters.top_k = { type = "int", default = 50 }
parameters.feature = { type = "str" }
presets.wide = { top_k = 500 }

[domain.sampling.parameters.sampler]
type = "str"
default = "auto"
letters = "upper"
about_layer = false
choices = ["vllm.sample.samplers.Kind"]

[scheme."sampling:top_k"]
selector = "pick"
positional = ["fact('setting:top_k')", "fact('setting:feature')", "fact('setting:sampler')"]
"""
SCHEME = "sampling:top_k"


@pytest.fixture
def toy(tree, tmp_path):
    (tmp_path / "kbtrack.toml").write_text(CONFIG)
    return lambda *edits: tree((SAMPLERS, "", SOURCE), *edits)


def test_winner_order_and_reasons(kb, toy):
    answer = kb("select", SCHEME, "--on", "A100", "--at", toy(), "--format", "json").json
    assert (answer["backend"], answer["kernel"]) == ("PLAIN", "PlainSampler")
    told = [(c["backend"], c["verdict"], c["reason"]) for c in answer["candidates"]]
    assert told == [
        ("FUSED", "refused", "the card is too old"),
        ("MISSING", "refused", "ModuleNotFoundError: No module named 'fbgemm_gpu'"),
        ("PLAIN", "selected", ""),
    ]
    line = SOURCE.splitlines()[answer["candidates"][0]["line"] - 1]
    assert "too old" in line


@pytest.mark.parametrize(
    ("hardware", "given", "expected"),
    [
        ("sm90", {}, ("selected", "FUSED")),
        ("sm90", {"settings": {"feature": "feature_0"}}, ("selected", "PLAIN")),
        ("sm80", {"preset": "wide"}, ("refused", None)),
        ("sm80", {"settings": {"sampler": "debug"}}, ("selected", "DEBUG")),
        ("sm80", {"settings": {"sampler": "other"}}, ("inexpressible", None)),
    ],
)
def test_parameters_and_presets(toy, hardware, given, expected):
    rev = toy()
    answer = select(Workspace(), Request(SCHEME, hardware, **given), rev).answer
    assert (answer.status, answer.backend) == expected


def test_a_gate_with_many_reasons_has_a_short_condition(toy):
    rev = toy()
    kernels = Workspace().snapshot(rev).kernels
    assert kernels["FusedSampler"].condition == "cuda and capability >= 90 and not layer.feature_0"
    assert [r.reason for r in kernels["FusedSampler"].gates[0].refusals] == [
        "top_k is too large",
        "the card is too old",
        "no feature_0",
    ]
    assert kernels["FusedSampler"].backends == {"FUSED": "Fused"}
    assert kernels["DebugSampler"].tried_on == ()


def test_merged_paths_give_the_condition_that_single_runs_give(toy):
    """The tests share facts, so a merge that forgot too much or too little would show."""
    tests = """
        if (top_k > 8) != feature_1 and not current_platform.has_device_capability(100):
            reasons.append("one")
        if feature_1 or top_k > 32:
            if not current_platform.has_device_capability(80):
                reasons.append("two")
        return reasons
"""
    rev = toy((SAMPLERS, "\n        return reasons\n", tests))
    workspace = Workspace()
    condition = Condition.of(workspace.snapshot(rev).kernels["PlainSampler"].condition)
    for capability, top_k, wanted in itertools.product((75, 80, 90, 100), (4, 16, 40, 99), (0, 1)):
        settings = {"top_k": top_k, "feature": f"feature_{wanted}", "sampler": "plain"}
        answer = select(
            workspace, Request(SCHEME, f"sm{capability}", settings=settings), rev
        ).answer
        layer = type("Layer", (), {"top_k": top_k, "feature_1": bool(wanted)})
        facts = {"cuda": True, "rocm": False, "xpu": False, "cpu": False, "layer": layer}
        holds = eval(condition.text, {**facts, "capability": capability})
        assert holds == (answer.status == "selected"), (capability, settings)


@pytest.mark.parametrize(
    "ending",
    [
        "return [reason for reason in reasons if reason != 'large']",
        "return []",
        "return reasons[1:]",
        "reasons.clear(); return reasons",
        "reasons = []; return reasons",
        "same = reasons; same.clear(); return reasons",
        "reasons[:] = []; return reasons",
        "_forgive(reasons); return reasons",
        "reasons, other = [], 1; return reasons",
        "other = reasons = []; return reasons",
        "(reasons := []); return reasons",
        "for reasons in ([],): pass\n                return reasons",
        "reasons *= 0; return reasons",
        "del reasons[:]; return reasons",
        "[reasons][0].clear(); return reasons",
        "(reasons or []).clear(); return reasons",
        "(same := reasons).clear(); return reasons",
        "if not reasons: return reasons",
    ],
)
@pytest.mark.parametrize("start", ["[]", "super().objections(top_k, **features)"])
def test_a_gate_that_takes_reasons_back_is_not_cut_short(toy, start, ending):
    lenient = f"""

        def _forgive(reasons):
            reasons.clear()

        class StrictSampler(Sampler):
            @classmethod
            def objections(cls, top_k: int, **features):
                reasons = []
                if top_k > 8:
                    reasons.append("large")
                return reasons

        class LenientSampler(StrictSampler):
            @classmethod
            def objections(cls, top_k: int, **features):
                reasons = {start}
                if not reasons and top_k > 4:
                    reasons.append("large")
                {ending}
    """
    rev = toy((SAMPLERS, "", lenient), (SAMPLERS, "DEBUG: DebugSampler", "DEBUG: LenientSampler"))
    assert Workspace().revision(rev).part("sampling").kernels["LenientSampler"].condition == "True"


@pytest.mark.parametrize(
    "result", ["('large',) if top_k > 8 else ()", "('large', 'slow') if top_k > 8 else None"]
)
def test_reasons_may_come_as_a_tuple_or_as_none(toy, result):
    strict = f"""
        class StrictSampler(Sampler):
            @classmethod
            def objections(cls, top_k: int, **features):
                return {result}
    """
    rev = toy((SAMPLERS, "", strict), (SAMPLERS, "DEBUG: DebugSampler", "DEBUG: StrictSampler"))
    kernel = Workspace().revision(rev).part("sampling").kernels["StrictSampler"]
    assert kernel.condition == "layer.top_k <= 8"


@pytest.mark.parametrize(
    "lines",
    [
        ["reasons = []", "_check(top_k, reasons)"],
        ["reasons = ['large'] if Limits(top_k).is_large else []"],
        ["reasons = ['large']", "if top_k <= 8 and reasons.pop(): pass"],
    ],
)
def test_what_a_call_or_a_test_changes_counts_on_every_path(toy, lines):
    strict = f"""
        def _check(top_k, reasons):
            if top_k > 8:
                reasons.append("large")

        class Limits:
            def __init__(self, top_k):
                self.is_large = top_k > 8

        class StrictSampler(Sampler):
            @classmethod
            def objections(cls, top_k: int, **features):
                {lines[0]}
                {"".join(lines[1:])}
                return ["zero"] if features["feature_0"] else reasons
    """
    rev = toy((SAMPLERS, "", strict), (SAMPLERS, "DEBUG: DebugSampler", "DEBUG: StrictSampler"))
    condition = Workspace().snapshot(rev).kernels["StrictSampler"].condition
    assert set(condition.split(" and ")) == {"layer.top_k <= 8", "not layer.feature_0"}


def test_want_names_the_domains_flag(kb, toy):
    result = kb("select", SCHEME, "--on", "sm90", "--want", "PLAIN", "--at", toy())
    assert "--sampler PLAIN" in result.out


def test_the_later_stages_need_no_code_for_it(kb, toy):
    old, new = toy(), toy((SAMPLERS, "least = 90", "least = 100"))
    moved = {
        (o["scheme"], o["hardware"], o["after_backend"])
        for o in kb("diff", old, new, "--format", "json").json["outcomes"]
    }
    assert (SCHEME, "sm90", "PLAIN") in moved
    assert {hardware for _, hardware, _ in moved} == {"sm90"}
    assert "Fused" in kb("matrix", "--scheme", SCHEME, "--on", "sm90", "--at", old).out
    assert "the card is too old" in kb("show", "FusedSampler", "--at", old).out


@pytest.mark.parametrize(
    ("result", "status", "reason"),
    [
        ("Kind.NONE, None", "refused", None),
        ("Kind.PLAIN, None", "unknown", "picks PLAIN, and gives no class"),
        ("Kind.PLAIN", "unknown", "picks PLAIN, and gives no class"),
        ("7", "unknown", "gives 7"),
    ],
)
def test_a_backend_without_a_class_is_no_refusal(kb, toy, result, status, reason):
    rev = toy(
        (SAMPLERS, "return kind, sampler", f"return {result}"),
        (SAMPLERS, "\n\n\ndef class_of", '\n    NONE = "None"\n\ndef class_of'),
    )
    answer = kb("select", SCHEME, "--on", "A100", "--at", rev, "--format", "json").json
    assert answer["status"] == status and len(answer["unknowns"]) == bool(reason)
    for unknown in answer["unknowns"]:
        assert reason in unknown["expression"] and unknown["file"] == SAMPLERS
        assert "return kind, sampler" in SOURCE.splitlines()[unknown["line"] - 1]


@pytest.mark.parametrize("parameters", ["top_k, wanted", "top_k, wanted, *, forced='auto'"])
def test_a_call_of_ours_that_no_longer_fits_is_no_crash_of_vllms(kb, toy, parameters):
    rev = toy((SAMPLERS, "def pick(top_k, wanted, forced)", f"def pick({parameters})"))
    answer = kb("select", SCHEME, "--on", "A100", "--at", rev, "--format", "json").json
    [unknown] = answer["unknowns"]
    assert answer["status"] == "unknown" and "too many positional" in unknown["expression"]
    assert SOURCE.splitlines()[unknown["line"] - 1].startswith("def pick(")


def test_a_revision_without_the_domain_is_not_covered(kb, toy, tree):
    answer = kb("select", SCHEME, "--on", "sm90", "--at", tree(), "--format", "json").json
    assert (answer["status"], answer["error"]) == (
        "inexpressible",
        "This revision has no vllm/sample/.",
    )


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((SCHEME, "--preset", "wid"), "Did you mean wide?"),
        ((SCHEME, "--shape", "8,8"), "shape is no setting for samplers"),
        (("nvfp4_w4a4", "--moe-backend", "marlin"), "moe_backend is no setting for linear layers"),
        (("moe:mxfp8", "--tp", "0"), "tp is at least 1"),
    ],
)
def test_a_setting_of_another_domain_is_refused(kb, toy, args, message):
    result = kb("select", *args, "--on", "sm90", "--at", toy())
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(
    ("message", "status", "order"),
    [
        ("f'{len(wanted or str())} of {kinds[0]}'", "selected", ("Plain", "Fused", "Debug")),
        ("kinds.pop(1)", "selected", ("Plain", "Debug")),
        ("_drop(kinds)", "selected", ("Plain", "Fused")),
        ("(kinds := kinds[:1])", "selected", ("Plain",)),
        ("1 // (top_k - 50)", "crashes", ()),
    ],
)
def test_the_order_of_a_selector_that_logs(toy, tmp_path, message, status, order):
    (tmp_path / "kbtrack.toml").write_text(CONFIG.replace('verdict = "reasons"', ""))
    selector = f"""
        import logging

        logger = logging.getLogger(__name__)

        def _drop(kinds):
            kinds.pop()

        def choose(top_k, wanted, forced):
            kinds = [Kind.PLAIN, Kind.FUSED, Kind.DEBUG]
            logger.info("%s", {message})
            for kind in kinds:
                logger.debug(f"trying {{kind}}")
                if class_of(kind).fits(top_k)[0]:
                    return kind, class_of(kind)
            raise LookupError("No sampler fits.")

        pick = choose
    """
    fits = "    @staticmethod\n    def fits(top_k):\n        return top_k > 1, None\n"
    rev = toy((SAMPLERS, "", selector), (SAMPLERS, "    least = 0\n", f"    least = 0\n{fits}"))
    answer = select(Workspace(), Request(SCHEME, "sm90"), rev).answer
    assert (answer.status, answer.order) == (status, tuple(f"{name}Sampler" for name in order))


@pytest.mark.parametrize(
    ("test", "ways"),
    [
        ("top_k > 99", [{}]),
        ("top_k > 9", []),
        ("os.environ.get('VLLM_DEBUG_SAMPLER') != '1'", [{"VLLM_DEBUG_SAMPLER": "1"}]),
    ],
)
def test_ways_to_a_kernel_that_was_asked_behind_the_winner(toy, test, ways):
    source = f"""
        import os

        class OpenSampler(Sampler):
            @classmethod
            def objections(cls, top_k: int, **features):
                return ["no"] if {test} else []

        def choose(top_k, wanted, forced):
            kinds = [Kind[forced]] if forced != "auto" else [Kind.PLAIN, Kind.DEBUG]
            given = dict.fromkeys({FEATURES}, False)
            for kind in [k for k in kinds if not class_of(k).objections(top_k, **given)]:
                return kind, class_of(kind)
            raise LookupError("No sampler fits.")

        pick = choose
    """
    rev = toy((SAMPLERS, "", source), (SAMPLERS, "DEBUG: DebugSampler", "DEBUG: OpenSampler"))
    reach = Workspace().revision(rev).part("sampling").reach
    on_cuda = [one for one in reach if one.kernel == "OpenSampler" and one.hardware[:2] == "sm"]
    assert [way.env for one in on_cuda for way in one.ways] == ways


def test_a_helper_with_too_many_results_on_one_platform_is_known_on_the_others(toy):
    strict = f"""
        def _digits(top_k, features):
            if not current_platform.is_cuda():
                return (1,) if top_k > 8 else (0,)
            return tuple(1 if features[name] else 0 for name in {FEATURES[:10]})

        class StrictSampler(Sampler):
            @classmethod
            def objections(cls, top_k: int, **features):
                return ["large"] if _digits(top_k, features)[0] else []
    """
    rev = toy((SAMPLERS, "", strict), (SAMPLERS, "DEBUG: DebugSampler", "DEBUG: StrictSampler"))
    condition = Workspace().revision(rev).part("sampling").kernels["StrictSampler"].condition
    on_cuda, elsewhere = condition.split(") or (", 1)
    assert on_cuda.startswith("(cuda and") and "unknown(" in on_cuda
    assert elsewhere == "(rocm or xpu or cpu) and layer.top_k <= 8)"
