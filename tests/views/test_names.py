import dataclasses

import pytest
from msgspec.structs import replace

from kbtrack.snapshot.names import find_kernels, require_kernel, short_kernel
from kbtrack.support.errors import InputError

BACKENDS = {
    "PackedExperts": ("moe", {"PACKED": "PACKED"}),
    "TrtExpertsModular": ("moe", {"FLASHINFER_TRT": "FlashInfer TRT"}),
    "TrtExpertsMonolithic": ("moe", {"FLASHINFER_TRT": "FlashInfer TRT"}),
    "TritonAttentionBackend": ("attention", {"TRITON_ATTN": "TRITON_ATTN"}),
}


@pytest.fixture
def snapshot(workspace, tree):
    linear = workspace.snapshot(tree())
    model, scheme = linear.kernels["PackedNvFp4LinearKernel"], linear.schemes["nvfp4_w4a4"]
    backends = {
        name: replace(model, name=name, domain=domain, backends=names)
        for name, (domain, names) in BACKENDS.items()
    }
    return dataclasses.replace(
        linear,
        kernels={**linear.kernels, **backends},
        schemes={**linear.schemes, "moe:fp8": scheme, "attention:mla": scheme},
    )


@pytest.mark.parametrize(
    "name, short",
    [
        ("MarlinNvFp4LinearKernel", "Marlin"),
        ("MarlinExperts", "Marlin"),
        ("HummingIndexedExperts", "Humming"),
        ("TrtLlmMxfp4Mxfp8ExpertsModular", "TrtLlm"),
        ("Nvfp4QuantizationEmulationTritonExperts", "Emulation"),
        ("FlashInferCuteDSLExperts", "FI-CuteDSL"),
        ("FlashInferMLABackend", "FlashInferMLA"),
        ("Experts", "Experts"),
    ],
)
def test_short_names(name, short):
    assert short_kernel(name) == short


@pytest.mark.parametrize(
    "name, domain, classes",
    [
        ("TRITON_ATTN", None, ["TritonAttentionBackend"]),
        ("triton-attn", "attention", ["TritonAttentionBackend"]),
        ("tritonattentionbackend", None, ["TritonAttentionBackend"]),
        ("FlashInfer TRT", None, ["TrtExpertsModular", "TrtExpertsMonolithic"]),
        ("Trt", "moe", ["TrtExpertsModular", "TrtExpertsMonolithic"]),
        ("moe:packed", None, ["PackedExperts"]),
        ("PACKED", None, []),  # It is a linear kernel's short name too.
        ("PackedNvFp4", None, ["PackedNvFp4LinearKernel"]),
        ("PackedNvFp4LinearKernel", "moe", []),
    ],
)
def test_finding_a_backend(snapshot, name, domain, classes):
    assert [kernel.name for kernel in find_kernels(snapshot, name, domain=domain)] == classes


def test_a_backend_with_two_classes_is_ambiguous(snapshot):
    with pytest.raises(InputError, match="choose TrtExpertsModular or TrtExpertsMonolithic"):
        require_kernel(snapshot, "FLASHINFER_TRT")
