"""Where vLLM meets what is modelled: the engine's configuration, and imports that may fail."""

import pytest

from kbtrack.workspace.questions import Request, to_query
from tests.tiny import HELPERS

CONFIG = """
from pydantic import Field, field_validator, model_validator
from pydantic.dataclasses import dataclass

@dataclass
class KernelConfig:
    linear_backend: LinearBackend = "auto"
    tiles: list = Field(default_factory=list)
    pack: bool = True
"""
ASKS = """
def packed_runs_here():
    from vllm.config.vllm import _current_vllm_config
    config = _current_vllm_config.kernel_config
    return {}
"""
IMPORTS = """
def packed_runs_here():
    try:
        import vllm.ops.packed
    except ImportError:
        return False
    return True
"""
ON_CUDA = "from vllm.platforms import current_platform\nif current_platform.is_cuda():\n"


def _winner(workspace, rev, **settings):
    query = to_query(workspace, Request("nvfp4_w4a4", "sm80", **settings))
    answer = workspace.revision(rev).analysis.select(query)
    return (answer.kernel or answer.status).removesuffix("NvFp4LinearKernel")


@pytest.mark.parametrize(
    ("addition", "test", "packs"),
    [
        ("def allows(self, name): return self.pack", "config.allows('packed')", True),
        ("@property\ndef slow(self): return not self.pack", "config.slow", False),
        ("def __post_init__(self): self.pack = bool(self.tiles)", "config.pack", False),
        ("def __post_init__(self): self.tiles.append(1)", "config.tiles == [1]", True),
        ("@model_validator(mode='after')\ndef off(self): self.pack = False", "config.pack", False),
    ],
)  # fmt: skip
def test_the_kernel_config_is_an_instance(workspace, tree, addition, test, packs):
    body = "".join(f"    {line}\n" for line in addition.splitlines())
    rev = tree(("vllm/config/kernel.py", "", CONFIG + body), (HELPERS, "", ASKS.format(test)))
    assert (_winner(workspace, rev) == "Packed") == packs
    assert _winner(workspace, rev) not in ("unknown", "crashes")


def test_a_flag_that_is_not_given_has_the_default_of_the_revision(workspace, tree):
    rev = tree(("vllm/config/kernel.py", "", CONFIG.replace('= "auto"', '= "emulation"')))
    assert _winner(workspace, rev) == "Emulation"


def test_a_flag_passes_its_validator(workspace, tree):
    validator = (
        "    @field_validator('linear_backend', mode='before')\n"
        "    @classmethod\n"
        "    def alias(cls, value, info): return {'linear_backend': 'emulation'}[info.field_name]\n"
    )
    rev = tree(("vllm/config/kernel.py", "", CONFIG + validator))
    assert _winner(workspace, rev, linear_backend="loose") == "Emulation"
    assert _winner(workspace, rev) == "Packed"


@pytest.mark.parametrize(
    ("files", "imports"),
    [
        ({"packed": "import aiter.ops"}, False),
        ({"packed": "from vllm.ops.other import x", "other": "import aiter"}, False),
        ({"packed": "", "__init__": "raise ImportError"}, False),
        ({"packed": f"{ON_CUDA}    import aiter"}, False),
        ({"packed": f"{ON_CUDA}    pass\nelse:\n    import aiter"}, True),
        ({"packed": "try:\n    import aiter\nexcept ImportError:\n    aiter = None"}, True),
        ({"packed": "try:\n    import aiter\nexcept ImportError:\n    import quark"}, False),
        ({"packed": "import torch\nassert torch.something() == 4"}, True),
    ],
)
def test_a_guarded_import_fails_with_what_the_module_needs(workspace, tree, files, imports):
    edits = [(f"vllm/ops/{name}.py", "", f"{text}\n") for name, text in files.items()]
    winner = _winner(workspace, tree((HELPERS, "", IMPORTS), *edits))
    assert winner not in ("unknown", "crashes")
    assert (winner == "Packed") == imports
