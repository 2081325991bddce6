import pytest

from kbtrack.wiki.prose import split_sentences
from kbtrack.wiki.prose.scope import find_hardware, find_schemes
from tests.prose.edits import status

FAST, PACKED = "FastNvFp4LinearKernel", "PackedNvFp4LinearKernel"


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        (f"Both {FAST} and `{PACKED}`.", [("kernel", FAST), ("kernel", PACKED)]),
        ("FastNvFp4/PackedNvFp4 are good.", [("kernel", FAST), ("kernel", PACKED)]),
        (f"Fast/{PACKED}", [("kernel", FAST), ("kernel", PACKED)]),
        ("The Packed* kernels.", [("kernel", PACKED)]),
        (f"**{FAST}** and _{PACKED}_", [("kernel", FAST), ("kernel", PACKED)]),
        (r"\_POSSIBLE\_NVFP4\_KERNELS", [("registry", "_POSSIBLE_NVFP4_KERNELS")]),
        ("The NVFP4 list.", [("registry", "_POSSIBLE_NVFP4_KERNELS")]),
        ("Call probes.has_flashinfer().", [("helper", "vllm.utils.probes.has_flashinfer")]),
        ("PACKED_TILES", [("constant", "vllm.utils.probes.PACKED_TILES")]),
        ("In utils/probes.py:12.", [("path", "utils/probes.py")]),
        ("Our scripts/serve.py sets max_model_len.", []),
        (f"[[{FAST}]] https://example.org/{FAST} `kb: '{FAST}'` ~~{FAST}~~", []),
    ],
)
def test_finds(read, sentence, expected):
    assert [(m.kind, m.name) for m in read(sentence)[0].mentions] == expected


def test_a_mention_has_its_node_and_its_place(read):
    sentence = f"“So”\u00a0`{FAST}` reads VLLM_USE_FAST."
    kernel, variable = read(sentence)[0].mentions
    assert (kernel.node, sentence[kernel.start : kernel.end]) == (f"kernel:{FAST}", FAST)
    assert variable.kind == "variable"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("an H100", "sm90"),
        ("Turing through Ada", "sm75 sm80 sm86 sm89"),
        ("SM110 and newer", "sm110 sm120 sm121"),
        ("sm120+", "sm120 sm121"),
        ("pre-Ampere NVIDIA cards", "sm70 sm75"),
        ("capability < 80", "sm70 sm75"),
        ("AMD except gfx950", "gfx90a gfx942 gfx1100 gfx1201"),
        ("with CUDA graphs", ""),
    ],
)
def test_hardware(workspace, words, expected):
    assert [d.name for d in find_hardware(workspace.catalog, words).hardware] == expected.split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("NVFP4", "nvfp4_w4a4 nvfp4_w4a16"),
        ("weight-only NVFP4", "nvfp4_w4a16"),
        ("a W4A16 fallback for NVFP4", "nvfp4_w4a4 nvfp4_w4a16"),
        ("block FP8", "fp8_block"),
        ("MXFP8", "mxfp8"),
        ("GPTQ W4A16", "w4a16_gptq"),
    ],
)
def test_schemes(workspace, tree, words, expected):
    assert list(find_schemes(workspace.snapshot(tree()).schemes, words)) == expected.split()


MARKS = ["(", "[", "'", '"a ', "`", "` `` ", "*", "a*", "a.", "a/", "_", "\\_", "<!--", " "]
WORDS = [f"{FAST}, ", f"{FAST} on sm90 before Packed, ", "PACKED_TILES = [", "Fast requires f("]


@pytest.mark.parametrize("piece", [*MARKS, *WORDS, "H100, "])
def test_a_very_long_line_is_read_in_part_and_says_so(read, piece):
    sentence = f"{PACKED} " + piece * 20_000 + "end"
    assert split_sentences(sentence)
    assert status(read(sentence)[0]) == "unknown"
