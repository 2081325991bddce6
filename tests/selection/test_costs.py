import pytest

from kbtrack.api import Request

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    ("scheme", "hardware", "kind"),
    [
        ("w4a8_fp8", "sm100", "weight-only"),
        ("mxfp4_w4a4", "sm90", "fp8-activations"),
        ("mxfp6", "sm120", "fp8-activations"),
        ("moe:nvfp4_w4a4", "sm100", "native"),
        ("moe:nvfp4_w4a4", "sm90", "weight-only"),
        ("moe:nvfp4_w4a4", "gfx942", "emulated"),
        ("moe:mxfp8", "sm120", "weight-only"),
        ("moe:mxfp4_w4a4", "sm120", "weight-only"),
        ("moe:mxfp4_w4a4", "sm100", "native"),
        ("moe:fp8_block", "sm90", "native"),
        ("moe:fp8_block", "sm80", "weight-only"),
        ("moe:int8_w8a8", "sm80", "native"),
    ],
)
def test_costs(release, scheme, hardware, kind):
    assert release.select(Request(scheme, hardware)).answer.cost.kind == kind


def test_a_cost_does_not_wait_for_the_kernel_to_state_it(workspace):
    outcomes = workspace.revision("0.31.0").part("linear").outcomes
    kinds = [outcomes["mxfp6", name, "default"].cost.kind for name in ("sm90", "sm110", "sm120")]
    assert kinds == ["weight-only", "weight-only", "fp8-activations"]


def test_a_loader_that_reroutes_is_named(release):
    [(reroute, other)] = release.select(Request("fp8_channel", "A100")).rerouted.items()
    assert (reroute.loader, other.kernel) == (
        "compressed-tensors",
        "HummingFP8ScaledMMLinearKernel",
    )
    assert release.select(Request("fp8_channel", "H100")).rerouted == {}
