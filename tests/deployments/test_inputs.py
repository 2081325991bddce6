import io
import json
import sys
from pathlib import Path

import huggingface_hub
import pytest

from kbtrack.deployments import inputs
from kbtrack.deployments.checkpoints.blocks import reduced, sorts_of_blocks
from kbtrack.deployments.checkpoints.cautions import about_ignored_file
from kbtrack.deployments.checkpoints.files import assemble
from kbtrack.deployments.checkpoints.layers import Architecture
from kbtrack.deployments.checkpoints.overrides import overridden
from kbtrack.deployments.checkpoints.traces import Route
from kbtrack.deployments.logs.contents import Log
from kbtrack.support.errors import InputError
from kbtrack.workspace.questions import Request, to_query
from tests.deployments.checkpoints import CHECKPOINTS, LLAMA_8B, quantized, write

CONFIG = CHECKPOINTS["gptq"]["config.json"]
TEXT = json.dumps(CONFIG, indent=2)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", TEXT[:150], "is cut off"),
        ("saved", TEXT[:150], "is cut off"),
        ("config.json", "", "is empty"),
        ("config.json", "model_type: llama", "is not JSON (Expecting value: line 1"),
        ("config.json", "[1]", "not an object"),
        ("config.json", "<!doctype html>", "web page"),
        ("config.json", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("config.json", '{"a":' * 100 + "1" + "}" * 100, "nested"),
        ("config.json", '{"quantization_config": "fp8"}', "must be an object"),
        ("tokenizer.json", '{"vocab": {}}', "no model's configuration"),
        ("model.safetensors", "x", "holds weights"),
        ("a.log", "\n", "is empty"),
        ("a.log", "GET /health 200\n", "nothing to read"),
    ],
)
def test_bad_input_names_its_cause(kb, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    result = kb("explain", name, "--on", "H100")
    assert (result.status, result.out) == (2, "")
    assert name in result.err and cause in result.err


def test_what_is_missing_is_named(kb, tmp_path):
    assert "No such file" in kb("explain", "gone.log").err
    assert "has no config.json" in kb("explain", ".").err
    write(tmp_path, {"config.json": CONFIG})
    assert "--on GPU" in kb("explain", ".").err
    assert "--tp takes" in kb("explain", ".", "--on", "H100", "--tp", "0").err
    assert "ambiguous" in kb("explain", ".", "--on", "Blackwell").err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["config.json", "config (1).txt", "-"])
def test_a_configuration_however_it_is_saved(workspace, tmp_path, monkeypatch, name, encoding):
    data = f"\n{TEXT}\n".replace("\n", "\r\n").encode(encoding)
    (tmp_path / name).write_bytes(data)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data if name == "-" else b"")))
    assert inputs.read(workspace, name).config == CONFIG


@pytest.mark.parametrize("given", ["m", "m/config.json", "m/hf_quant_config.json"])
def test_the_files_of_a_folder_go_together(workspace, tmp_path, given):
    files = CHECKPOINTS["modelopt-fp8"]
    write(tmp_path / "m", files)
    found = inputs.read(workspace, given)
    assert {"config.json": found.config, **found.files} == files


def test_records_of_a_container_are_a_log(workspace, tmp_path):
    (tmp_path / "1-json.json").write_text('{"log":"vLLM API server version 0.31.0\\n"}\n' * 2)
    found = inputs.read(workspace, "1-json.json")
    assert isinstance(found, Log) and found.version == "0.31.0"


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    folder, asked = write(tmp_path_factory.mktemp("hub"), CHECKPOINTS["modelopt-fp8"]), []

    def download(model, file, revision):
        asked.append((model, file, revision))
        if model == "down/model":
            raise huggingface_hub.errors.LocalEntryNotFoundError("no connection")
        if not (folder / file).exists():
            raise huggingface_hub.errors.EntryNotFoundError(file)
        return str(folder / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return asked


def test_an_id_fetches_configuration_files_alone(workspace, hub):
    assert list(inputs.read(workspace, "owner/model@v2").files) == ["hf_quant_config.json"]
    assert {(model, revision) for model, _, revision in hub} == {("owner/model", "v2")}
    assert all(file.endswith("config.json") for _, file, _ in hub)


def test_when_the_hub_is_not_asked_or_does_not_answer(kb, hub, monkeypatch):
    assert "--offline forbids" in kb("explain", "owner/model", "--offline").err
    assert "No such file" in kb("explain", "logs/vllm.log").err
    assert hub == []
    assert "could not be reached" in kb("explain", "down/model").err
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "install kbtrack[hub]" in kb("explain", "owner/model").err


def architecture(config):
    return Architecture(assemble("model", {"config.json": config}), 1)


def test_a_hybrid_model_with_experts_and_a_vision_tower():
    text = LLAMA_8B | {
        "num_hidden_layers": 4,
        "layer_types": ["linear_attention", "full_attention"] * 2,
        "attn_output_gate": True,
        "num_experts": 8,
        "shared_expert_intermediate_size": 512,
    }
    ignored = ["visual.layers.0.qkv", "visual.layers.1.qkv", "language_model.model.layers.0.gate"]
    config = quantized({"text_config": text, "vision_config": {}}, ignore=ignored)["config.json"]
    found = architecture(config)
    assert found.prefix == "language_model.model.layers"
    assert [(own.name, own.sizes, own.blocks) for own in found.linears[::2]] == [
        ("self_attn.qkv_proj", (4096, 128, 64, 8), (1, 3)),
        ("mlp.shared_expert.gate_up_proj", (4096, [512, 512]), (0, 1, 2, 3)),
    ]
    assert len(found.not_covered) == 3


@pytest.mark.parametrize("value", ["4096", -1, 1.5, True, [1, 2]])
def test_a_size_must_be_a_whole_number(value):
    with pytest.raises(InputError, match="hidden_size is"):
        architecture(LLAMA_8B | {"hidden_size": value})


def test_entries_for_experts_after_the_first_are_left_out():
    experts = [f"layers.0.mlp.experts.{n}.up_proj" for n in range(3)]
    found = reduced({"mixed": ["lm_head", *experts], "only": experts})
    assert found == {"mixed": ["lm_head", experts[0]], "only": experts[:1]}


@pytest.mark.parametrize(
    ("settings", "sorts"),
    [
        ({"ignore": ["lm_head", "re:.*mlp.gate$"], "version": "0.9.1", "format": "fp8"}, 1),
        ({"ignore": ["model.layers.1.mlp*", "model.layers.2.mlp*"]}, 2),
        ({"layers": {"a.1.q": {"algo": "FP8"}, "a.2.q": {"algo": "NVFP4"}}}, 3),
        ({"ignore": ["model.layers.1"]}, 3),
        ({"ignore": ["model.layers.1*"]}, 3),  # As a regular expression it parts 10 from 11.
        ({"ignore": ["re:model.layers.1..*"]}, 3),
        ({"ignore": [r"re:.*layers\.\d\."]}, 2),
        ({"dynamic": {"model.layers.1.": {"bits": 8}}}, 3),
        ({"ignore": [rf"re:.*layers\.{n}\." for n in range(300)]}, 12),
    ],
)
def test_blocks_are_taken_as_alike_only_if_no_setting_can_part_them(settings, sorts):
    model = architecture(LLAMA_8B | {"num_hidden_layers": 12})
    assert len(set(sorts_of_blocks([settings], model).values())) == sorts


def test_only_plain_names_of_other_blocks_are_left_out():
    kept = ["lm_head", "model.layers.0.mlp", "re:model.layers.1.*", "model.layers.1"]
    settings = {"ignore": [*kept, "model.layers.1.mlp*"], "dynamic": {"layers.1.": {}}}
    assert reduced(settings, {0}) == settings | {"ignore": kept}


def test_attention_of_an_unknown_design_is_not_made_up():
    sizes = {"q_lora_rank": 1024, "o_lora_rank": 1024, "n_routed_experts": 8}
    ignored = ["model.layers.0.self_attn.wq_a", "model.layers.0.mlp.gate"]
    found = architecture(quantized(LLAMA_8B | sizes, ignore=ignored)["config.json"])
    assert found.linears == []
    assert found.not_covered[:2] == [
        "The linear layers in the attention or other mixer of 32 blocks.",
        "Other layers that the checkpoint names: self_attn.wq_a.",
    ]


def test_blocks_with_wider_heads_and_an_mlp_beside_the_experts():
    kinds = {"layer_types": ["sliding_attention", "full_attention"], "num_hidden_layers": 2}
    wide = {"global_head_dim": 512, "attention_k_eq_v": True, "num_global_key_value_heads": 2}
    found = architecture(LLAMA_8B | kinds | wide | {"num_experts": 8, "enable_moe_block": True})
    assert [(own.sizes, own.blocks) for own in found.linears[::2]] == [
        ((4096, 128, 32, 8), (0,)),
        ((4096, 512, 32, 2), (1,)),
        ((4096, [14336, 14336]), (0, 1)),
    ]


ON_HOPPER = """
from vllm.platforms import current_platform
def prepare():
    if current_platform.has_device_capability(90) and "VLLM_A" not in os.environ:
        os.environ["VLLM_A"] = "1"
prepare()
"""


@pytest.mark.parametrize(
    ("code", "gpu", "before", "after", "remark"),
    [
        ('os.environ["VLLM_A"] = "1"', "H100", "0", "1", "sets VLLM_A=1 (vllm/env_override.py:2)"),
        ('os.environ.setdefault("VLLM_A", "1")', "H100", "0", "0", None),
        ('os.environ.setdefault("VLLM_A", "1")', "H100", None, "1", "sets VLLM_A=1"),
        (ON_HOPPER, "H100", None, "1", "sets VLLM_A=1 (vllm/env_override.py:6)"),
        (ON_HOPPER, "H100", "0", "0", None),
        (ON_HOPPER, "A100", None, None, None),
        (ON_HOPPER.removesuffix("prepare()\n"), "H100", None, None, None),
        ('if os.getpid():\n    os.environ["VLLM_A"] = "1"', "H100", None, None, "may set VLLM_A"),
        ('os.environ["VLLM_A"] = str(os.getpid())', "H100", None, None, "may set VLLM_A"),
    ],
)
def test_variables_that_vllm_sets_as_it_is_imported(
    workspace, tree, code, gpu, before, after, remark
):
    folder = Path(tree())
    (folder / "vllm" / "env_override.py").write_text(f"import os\n{code}\n")
    revision = workspace.revision(str(folder))
    request = Request("fp8_tensor", gpu, env={"VLLM_A": before} if before else {})
    query, remarks = overridden(revision.analysis, to_query(revision, request))
    assert query.env.get("VLLM_A") == after
    assert [remark in text for text in remarks] == ([True] if remark else [])


@pytest.mark.parametrize(
    ("embedded", "why"), [(None, "no `producer`"), ({"quant_algo": "FP8"}, "config.json has a")]
)
def test_why_vllm_ignores_modelopts_file(embedded, why):
    side = {"quantization": {"quant_algo": "FP8"}}
    files = {"config.json": {"quantization_config": embedded}, "hf_quant_config.json": side}
    [warning] = about_ignored_file(assemble("model", files), Route())
    assert why in warning
