"""A knowledge base pinned at a tiny vLLM that has more to cite."""

import pytest

from tests import tiny
from tests.notes.base import empty  # noqa: F401

SHELF, CUDA = "vllm/core/shelf.py", "csrc/pack.cu"
FILL = """\
def fill_shelf(items, limit=8):
    kept = items[:limit]
    logger.info("Keeping %d items on the shelf", len(kept))
    return kept
"""
EMPTY = """\
def empty_shelf(shelf):
    shelf.items.clear()
    return shelf
"""
ARGUMENTS = "vllm/engine/arg_utils.py"
METHODS = "vllm/model_executor/layers/quantization/__init__.py"
MORE = [
    (SHELF, "", f"SHELF_WIDTH = 4\n\n\n{FILL}\n\n{EMPTY}"),
    ("vllm/other/shelf.py", "", "\n".join(f"N{n} = {n}" for n in range(20))),
    (CUDA, "", 'int pack_bits(int n) {\n  CHECK(n, "needs an even count");\n  return n / 2;\n}\n'),
    ("CMakeLists.txt", "", "project(demo)\nset(ARCHS 80)\n"),
    ("docs/logo.png", "", "PNG\0"),
    ("vllm/config/cache.py", "", "class CacheConfig:\n    swap_size: int = 4\n"),
    (
        ARGUMENTS,
        "",
        """
        parser.add_argument("--model")
        parser.add_argument("--quantization", "-q")
        parser.add_argument("--swap-size", default=4)
        parser.add_argument("--linear-backend", choices=["auto", "packed"])
        """,
    ),
    ("vllm/entrypoints/openai/cli_args.py", "", 'parser.add_argument("--port")\n'),
    (METHODS, "", 'QuantizationMethods = Literal["fp8", "old_quant"]\n'),
]
SHIFT = (SHELF, "SHELF_WIDTH = 4", "SHELF_WIDTH = 4\nDEPTH = 1\nHEIGHT = 2")
"""`fill_shelf` goes from lines 4-7 to 6-9, and `empty_shelf` from 10-12 to 12-14."""
FILL_CHANGED = (SHELF, "items[:limit]", "items[-limit:]")
EMPTY_MOVED = [(SHELF, f"\n\n{EMPTY}", ""), ("vllm/core/tidy.py", "", EMPTY)]


@pytest.fixture
def base(empty, tmp_path_factory):  # noqa: F811
    def tree(*edits):
        return str(tiny.write(tmp_path_factory.mktemp("vllm"), *MORE, *edits))

    empty.tree = tree
    assert empty.update().status == 0
    return empty


def cited(base, name, *flags):
    return [item for item in base.check(name, *flags)["items"] if item["kind"] == "citation"]
