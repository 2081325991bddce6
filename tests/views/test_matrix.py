import dataclasses

import pytest
from msgspec.structs import replace

from kbtrack.output.report.marks import mark
from kbtrack.output.report.matrix import chosen_schemes, matrix_blocks, matrix_json
from kbtrack.selection.records import Cost, Hazard
from kbtrack.support.document import to_text
from kbtrack.support.errors import InputError

NVFP4, OTHERS = "nvfp4_w4a4", ("moe:nvfp4_w4a4", "attention:mla")


@pytest.fixture
def snapshot(workspace, tree):
    """The tiny package's one scheme, and copies of it in two more domains."""
    linear = workspace.revision(tree()).part("linear")
    cells = {cell: answer for cell, answer in linear.outcomes.items() if cell[0] == NVFP4}
    copies = {
        (scheme, *cell[1:]): replace(answer, backend="PACKED_ATTN", cost=None)
        for scheme in OTHERS
        for cell, answer in cells.items()
    }
    return dataclasses.replace(
        linear,
        schemes={**linear.schemes, **dict.fromkeys(OTHERS, linear.schemes[NVFP4])},
        outcomes={**linear.outcomes, **copies},
    )


def edited(snapshot, cell, **changes):
    answer = replace(snapshot.outcomes[cell], **changes)
    return dataclasses.replace(snapshot, outcomes={**snapshot.outcomes, cell: answer})


@pytest.mark.parametrize(
    "patterns, layer, schemes",
    [
        (["*w4a4"], None, [NVFP4, "mxfp4_w4a4"]),
        (["moe:*"], None, ["moe:nvfp4_w4a4"]),
        ([NVFP4], "moe", ["moe:nvfp4_w4a4"]),
        ([NVFP4], "all", [NVFP4, "moe:nvfp4_w4a4"]),
        ([], "attention", ["attention:mla"]),
    ],
)
def test_a_glob_stays_in_its_layer(snapshot, patterns, layer, schemes):
    assert chosen_schemes(snapshot, patterns, layer) == schemes


def test_the_plain_matrix_is_linear(snapshot):
    cells = matrix_json(snapshot, [], ["sm90"], "default")["cells"]
    assert {cell["domain"] for cell in cells} == {"linear"}
    with pytest.raises(InputError, match="'experts' is not covered"):
        chosen_schemes(snapshot, [], "experts")


def test_attention_is_named_by_its_backend_and_the_software_is_explained(snapshot):
    text = " ".join(to_text(matrix_blocks(snapshot, [], ["sm90"], layer="attention")).split())
    assert "attention:mla PACKED_ATTN What" in text
    assert "default is the official image, and no-nvcc a plain pip install" in text
    assert "not built for sm70" in text


def test_a_hazard_is_never_native(snapshot):
    cell, hazard = (NVFP4, "sm90", "default"), Hazard(message="It raises", evidence="a.cu")
    risky = edited(snapshot, cell, cost=Cost(kind="native", evidence=""), hazards=(hazard,))
    assert mark(risky, cell).text == "PackedNvFp4LinearKernel, selected, but can't run"
    assert "Packed ⚠" in to_text(matrix_blocks(risky, [NVFP4], ["sm90"]))


def test_a_rerouted_cell_says_what_the_checkpoint_gets(snapshot):
    [usual] = snapshot.loaders
    picky = replace(usual, name="picky", min_capability=90, falls_back_to="nvfp4_w4a16")
    lenient = replace(usual, name="picky", schemes=("nvfp4_w4a16",))
    cost = Cost(kind="fp8-activations", evidence="")
    other = edited(
        dataclasses.replace(snapshot, loaders=(usual, picky, lenient)),
        ("nvfp4_w4a16", "sm80", "default"),
        status="selected",
        kernel="OtherLinearKernel",
        cost=cost,
    )
    text = to_text(matrix_blocks(other, ["nvfp4*"], ["sm80", "sm90"]))
    assert text.splitlines()[1].split() == [NVFP4, "Packed", "◐", "↪", "Other", "Packed", "◐"]
    assert "Other ◕" in text
    assert "picky loads it as nvfp4_w4a16" in text


def test_the_configured_software_is_the_default(kb, tree, tmp_path):
    (tmp_path / "kbtrack.toml").write_text('default_software = "bare"')
    args = "matrix", "--at", tree(), "--scheme", NVFP4, "--on", "B200", "--format", "json"
    [cell] = kb(*args).json["cells"]
    assert (cell["software"], cell["kernel"]) == ("bare", "PackedNvFp4LinearKernel")
    assert "choose linear, moe, attention or all" in kb(*args, "--layer", "experts").err
    assert "'moe' is not covered" in kb(*args, "--layer", "moe").err
    assert "needs --layer moe" in kb(*args, "--preset", "gpt_oss").err
