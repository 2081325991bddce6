"""Everything that is cited without lines."""

import pytest

from tests import tiny
from tests.citations.conftest import (
    ARGUMENTS,
    CUDA,
    EMPTY,
    EMPTY_MOVED,
    FILL,
    FILL_CHANGED,
    METHODS,
    SHELF,
    SHIFT,
    cited,
)

EDITS = [
    FILL_CHANGED,
    *EMPTY_MOVED,
    (SHELF, "limit=8", "limit=9"),
    (SHELF, "logger.info", "logger.debug"),
    (SHELF, "SHELF_WIDTH", "SHELF_WIDTHS"),
    (CUDA, "(int n)", "(int n, int step)"),
    (CUDA, "an even count", "a count"),
    (tiny.HELPERS, "    if not current_platform.is_cuda():\n        return False\n", ""),
    (tiny.KERNELS, "the card is too old", "the card lacks support"),
    ("vllm/config/cache.py", "= 4", "= 0"),
    (ARGUMENTS, "--swap-size", "--swap-space"),
    (ARGUMENTS, '"packed"', '"packed2"'),
    (METHODS, ', "old_quant"', ""),
    ("requirements/cuda.txt", "0.5.0", "0.6.0"),
    (tiny.ENVS, '"VLLM_USE_FAST", "1"', '"VLLM_USE_FAST", "0"'),
    (tiny.ENVS, "", '\nremoved_environment_variables = {"VLLM_OLD_WAY": "Use --new-way."}\n'),
]
COMMAND = "```sh\n{}\n```"
FLAGGED = {
    "`fill_shelf` fills it.": ("review", "no longer takes limit=8 and now takes limit=9"),
    "Mind `CacheConfig.swap_size`.": ("review", "was 4; now it is 0"),
    "vLLM's C++ has `pack_bits`.": ("review", "now takes int step"),
    "Mind `swap_size`.": ("review", "was 4; now it is 0"),
    "Mind `SHELF_WIDTH`.": ("review", "Likely now SHELF_WIDTHS"),
    f"`SHELF_WIDTH` is in `{SHELF}`.": ("broken", "gone from there"),
    f"`packed_runs_here` lives in `{SHELF}`.": ("broken", f"but at {tiny.HELPERS}"),
    "We rely on PackedNvfp4LinearKernel.": ("broken", "Did you mean PackedNvFp4LinearKernel?"),
    "Set `VLLM_OLD_WAY=1`.": ("broken", "Use --new-way."),
    "Mind `VLLM_USE_FAST`.": ("review", "was 1 at"),
    "Set `VLLM_DISABLED_KERNEL=x`.": ("broken", "Did you mean VLLM_DISABLED_KERNELS?"),
    "Raise `--swap-size`.": ("review", "Likely now --swap-space"),
    "Run `vllm serve m --swap_size 2`.": ("broken", "Likely now --swap-space"),
    COMMAND.format("vllm serve m \\\n  --linear-backend=packed"): ("broken", "Likely now packed2"),
    COMMAND.format("docker run vllm/vllm-openai -q old_quant"): ("broken", "old_quant was there"),
    "```yaml\nmodel: m\nquantization: old_quant\n```": ("review", "old_quant was there"),
    "The `old_quant` method is slow.": ("review", "old_quant was there"),
    "It pins flashinfer-python 0.5.0.": ("review", "now it asks for flashinfer-python==0.6.0"),
    'It logs "Keeping 3 items on the shelf" at INFO.': ("broken", "logged at DEBUG"),
    'Look for "Keeping %d items on the shelf".': ("review", "it was INFO"),
    'It refuses with "the card is too old".': ("broken", "It was at"),
    f'`{CUDA}` raises "needs an even count".': ("broken", f"It was at {CUDA}:2"),
    f"```python\n{FILL}```": ("review", f"differs, at {SHELF}:4-7"),
}
SOUND = [
    "`packed_runs_here()` has a new body.",
    "`empty_shelf` went elsewhere.",
    f"```python\n{EMPTY}```",
    "Set `VLLM_USE_FAST=0`.",
    'It logs "Keeping 3 items on the shelf" at DEBUG.',
    "Run `vllm serve m --linear-backend auto`.",
]
SOMEONE_ELSES = [
    "Our `RBFLinearKernel` and `LinearKernel` are in `src/vllm/svm.py`.",
    "Our `fill_shelf` is faster.",
    "Set `VLLM_CPP_THREADS=2`.",
    "`SHELF_WIDTH` in `src/shelf.h` is ours.",
    "`SHELF_WIDTH` was removed.",
    "We had flashinfer-python 0.5.0 installed.",
    'He said "keep all items in the cupboard".',
    COMMAND.format("mytool --swap-size 2"),
    "INFO 10-05 12:00:00 [shelf.py:1] Using SHELF_WIDTH of 4",
]


def test_each_kind_is_flagged_for_its_own_change_and_for_no_other(base):
    texts = [*FLAGGED, *SOUND, *SOMEONE_ELSES]
    for number, text in enumerate(texts):
        base.write(f"{number:02}", base.stamped(f"{text}\n"))
    base.update()
    notes = base.kb("check", "--at", base.tree(*EDITS), "--format", "json").json["notes"]
    items = {note["path"]: [i for i in note["items"] if i["kind"] == "citation"] for note in notes}
    wrong = {}
    for number, text in enumerate(texts):
        all_items = items[f"notes/{number:02}.md"]
        flags = {(i["status"], i["evidence"]) for i in all_items if i["status"] != "holds"}
        if text in FLAGGED:
            status, words = FLAGGED[text]
            is_right = any(s == status and words in evidence for s, evidence in flags)
        else:
            is_right = not flags and bool(all_items) == (text in SOUND)
        wrong |= {} if is_right else {text: all_items}
    assert wrong == {}


@pytest.mark.parametrize(
    "text", ["`empty_shelf` lives in `core/{}.py`.", "See `vllm/core/{}.py::empty_shelf`."]
)
def test_a_path_follows_the_name_that_it_places(base, text):
    base.write("a", base.stamped(text.format("shelf")))
    assert base.update(*EMPTY_MOVED).status == 0
    base.kb("check", "--fix")
    assert base.read("a").endswith(text.format("tidy"))
    assert [item["fate"] for item in cited(base, "a")] == ["same"]


def test_a_name_that_is_gone_stays_flagged_in_a_note_without_a_stamp(base):
    base.configure("callouts = false\n")
    base.write("a", "Call `empty_shelf()`.\n")
    base.update(EMPTY_MOVED[0])
    base.update(EMPTY_MOVED[0], SHIFT)
    assert [item["fate"] for item in cited(base, "a")] == ["gone"]


def test_a_change_touches_the_notes_that_cite_it(base):
    base.write("changed", base.stamped(f"Top.\n\n`{SHELF}:4-7`\n"))
    base.write("moved", base.stamped(f"`{SHELF}:10-12`\n"))
    diff = base.kb("diff", base.pin, base.tree(SHIFT, FILL_CHANGED), "--format", "json").json
    assert [(note["path"], note["lines"]) for note in diff["notes"]] == [("notes/changed.md", [6])]


def test_claims_reach_any_file(base):
    claims = [
        f'says("{CUDA}::pack_bits", "an even count")',
        'says("CMakeLists.txt", "ARCHS 80")',
        'unchanged("CMakeLists.txt")',
        'unchanged("pack.cu::pack_bits")',
    ]
    base.write("a", base.stamped("".join(f"So. `kb: {claim}`\n\n" for claim in claims)))
    base.update()
    at = base.tree(
        SHIFT, (CUDA, "n / 2", "n / 4"), ("CMakeLists.txt", "project", "# Top.\nproject")
    )
    items = base.check("a", "--at", at)["items"]
    assert [item["status"] for item in items] == ["holds", "holds", "holds", "broken"]
