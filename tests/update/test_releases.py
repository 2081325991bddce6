import re

import pytest

from kbtrack.update.pages import MATRIX


@pytest.mark.real
def test_from_one_release_to_another(empty, kb):
    claim = '`kb: selects("nvfp4_w4a4", "{}") == "MarlinNvFp4LinearKernel"`'
    for name, hardware in (("ampere", "sm80"), ("hopper", "sm90")):
        empty.write(name, f"{claim.format(hardware)} Read from vLLM main on 2026-10-03.")
    ampere = empty.read("ampere")
    assert kb("update", "0.31.0").status == 0
    result = kb("update", "0.35.0")
    assert result.status == 1 and result.out.count("\n") <= 40
    assert "SM90, five schemes: Marlin → Humming" in result.out
    experts, attention = result.out.split("MoE experts")[1].split("Attention")
    assert re.search(r"Hopper .*: Marlin → Humming\. Cause: ", experts)
    assert re.search(r"mm_prefix.*: TRITON_ATTN → FLASHINFER\. Cause: ", attention)
    assert empty.pin == "0.35.0" and "FLASHINFER" in empty.read("backends/attention")
    assert "prioritize_humming" in empty.read("changes/0.31.0-to-0.35.0.md")
    assert "Humming" in empty.read(MATRIX) and len(list(empty.root.glob("notes/registries/*"))) == 9
    assert "True at its stamp 0.31.0" in empty.read("hopper") and empty.read("ampere") == ampere
    before = empty.files()
    assert (kb("update", "0.35.0").status, empty.files()) == (1, before)
