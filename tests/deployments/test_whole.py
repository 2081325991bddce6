"""Whole deployments and failed starts, against vLLM's releases."""

import ast
import re
from itertools import pairwise

import msgspec
import pytest

from kbtrack.code.launch import Launch
from kbtrack.deployments import explain
from kbtrack.deployments.commands import starts_in_script
from kbtrack.deployments.commands.arguments import read_arguments
from kbtrack.deployments.logs.reader import read_log
from kbtrack.deployments.named import Deployments
from kbtrack.deployments.upgrades import compared
from kbtrack.output.report.explain import blocks_of
from kbtrack.selection.records import Hazard
from kbtrack.support.document import to_text
from kbtrack.workspace.questions import Request
from kbtrack.workspace.workspace import Workspace
from tests.deployments import checkpoints as made
from tests.deployments.checkpoints import CHECKPOINTS, model, quantized, write
from tests.deployments.logs import environment, log, start
from tests.deployments.test_releases import shared, text_of

pytestmark = pytest.mark.real

EXPERTS = model(
    "qwen3_moe", 2048, 32, 4, 6144, 2, head_dim=128, num_experts=128, moe_intermediate_size=768
)
GPT_OSS = model(
    "gpt_oss", 2880, 64, 8, 2880, 2, num_local_experts=32, architectures=["GptOssForCausalLM"]
)
GEMMA_4 = model("gemma4_text", 2816, 16, 8, 2112, 6, architectures=["Gemma4ForCausalLM"])


@pytest.fixture(scope="module")
def launch():
    return Launch(shared().revision("0.35.0").source)


@pytest.fixture
def serve(tmp_path):
    def serve(flags, files, gpu, env="", rev="0.35.0"):
        folder = write(tmp_path / "m", CHECKPOINTS[files] if isinstance(files, str) else files)
        command = f"{env} vllm serve {folder} {flags}"
        return explain(shared(), "", Request("", gpu), rev, serve=command)

    return serve


def arguments(launch, tmp_path, text):
    return read_arguments(launch, *starts_in_script(f"vllm serve {text}", "a", tmp_path, {}))


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("m -tp 2", "tensor_parallel_size", 2),
        ("--tensor_parallel=4 --model=m", "tensor_parallel_size", 4),
        ("--enforce-eager m", "model", "m"),
        ("m --no-enable-prefix-caching", "enable_prefix_caching", False),
        ("m --disable-expert-parallel", "enable_expert_parallel", False),
        ("m -ac.backend FLASHINFER", "attention_config", {"backend": "FLASHINFER"}),
        (
            """m --kernel-config '{"moe_backend": "marlin"}'""",
            "kernel_config",
            {"moe_backend": "marlin"},
        ),
        ("m -O3 --max-model-len 32k --served-model-name a b", "served_model_name", ["a", "b"]),
        ("m --config c.yaml -tp 2", "tensor_parallel_size", 2),
        ("--config c.yaml", "enable_expert_parallel", True),
    ],
)
def test_flags_as_people_write_them(launch, tmp_path, text, name, value):
    (tmp_path / "c.yaml").write_text(
        "model: a/b\ntensor_parallel_size: 8\nenable-expert-parallel: yes"
    )
    read = arguments(launch, tmp_path, text)
    assert (read.values[name], read.obstacles) == (value, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m --disable-log-stat=1", "takes no value"),
        ("m --swap-space 4", "unrecognized arguments: --swap-space"),
        ("m --tensor-paralel-size 4", "Did you mean --tensor-parallel-size?"),
        ("m --dtype fp16", "invalid choice: 'fp16'"),
        ("m -tp", "expected one argument"),
        ("m --enable 1", "ambiguous option"),
        ("m --enforce-eager true", "belongs to no flag"),
        ('m --hf-overrides {"a":1}', "not valid JSON"),
    ],
)
def test_what_the_parser_refuses(launch, tmp_path, text, message):
    [obstacle] = arguments(launch, tmp_path, text).obstacles
    assert message in obstacle.message


def test_a_removed_variable_stops_it_and_no_key_is_shown(serve):
    env = "VLLM_MARLIN_INPUT_DTYPE=int8 VLLM_API_KEY=s3cr3t VLLM_ATTENTION_BACKEND=X"
    report = serve("--api-key s3cr3t --gone s3cr3t --port 1", "awq", "A100", env)
    assert report.loads is False
    assert [o.message[:41] for o in report.obstacles][1:] == [
        "VLLM_MARLIN_INPUT_DTYPE has been removed."
    ]
    assert report.unused_flags == ("--api-key", "--port")
    assert "vLLM ignores VLLM_ATTENTION_BACKEND" in report.warnings[0]
    assert b"s3cr3t" not in msgspec.json.encode(report)


def test_an_unresolved_size_is_named_and_leaves_it_open(serve):
    report = serve("-tp $GPUS", "awq", "A100")
    assert report.loads is None
    assert "--tensor-parallel-size depends on $GPUS" in report.summary


def test_a_removed_flag_gets_vllms_own_hint(serve):
    hinted, plain = serve("--task embed --swap-space 4", "awq", "A100").obstacles
    assert hinted.message.startswith("unrecognized arguments: --task. Hint:")
    assert "--runner pooling" in hinted.message
    assert plain.message == "unrecognized arguments: --swap-space"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--enable-expert-parallel", "Number of experts in the model must be greater than 0"),
        ("--dtype bfloat16 --kv-cache-dtype float16", 'is incompatible with dtype="bfloat16"'),
        ("-tp 3", "attention heads (32) must be divisible by tensor parallel size (3)"),
    ],
)
def test_checks_in_the_engines_helpers(serve, flags, message):
    report = serve(flags, "awq", "A100")
    assert report.loads is False and message in report.summary


def backends(layers):
    return {(layer.status, layer.backend) for layer in layers}


def test_experts_and_attention_of_gpt_oss(serve):
    report = serve("", quantized(GPT_OSS, quant_method="mxfp4"), "H100")
    assert (report.loads, report.experts[0].scheme) == (True, "moe:mxfp4_w4a16")
    assert backends(report.experts) == {("selected", "TRITON")}
    assert [(x.scheme, x.backend) for x in report.attention] == [
        ("attention:sinks_64", "FLASH_ATTN")
    ]


def test_flags_reach_the_selectors(serve):
    files = quantized(EXPERTS, **made.BLOCKS)
    report = serve("--moe-backend marlin -ac.backend triton_attn", files, "H100")
    assert (report.choices("moe"), report.choices("attention")) == (("MARLIN",), ("TRITON_ATTN",))
    assert "experts run weight-only on MARLIN" in report.summary
    refused = serve("--attention-backend FLASH_ATTN --kv-cache-dtype fp8", "awq", "A100")
    assert refused.loads is False and "FLASH_ATTN is not valid" in refused.summary


def test_experts_that_lora_reroutes_keep_their_cost(serve):
    files = quantized(EXPERTS, **made.BLOCKS)
    usual, rerouted = (serve(flags, files, "B200").experts[0] for flags in ("", "--enable-lora"))
    assert (usual.backend, rerouted.backend) == ("FLASHINFER_TRTLLM", "TRITON")
    assert rerouted.cost.kind == "native"


def test_experts_whose_selector_forks(tmp_path):
    """Each path builds the layer anew, which vLLM refuses if its name is still registered."""
    layers = {f"model.layers.{n}.mlp.experts": {"quant_algo": "W4A16_NVFP4"} for n in (0, 1)}
    files = quantized(
        EXPERTS, quant_method="modelopt", quant_algo="MIXED_PRECISION", quantized_layers=layers
    )
    command = f"vllm serve {write(tmp_path, files)} --enable-lora"
    report = explain(shared(), "", Request("", "GB10"), "0.22.1", serve=command)
    assert report.choices("moe") == ("MARLIN",)


def test_a_loader_that_asks_its_kernel_for_its_settings(tmp_path):
    folder = str(write(tmp_path, CHECKPOINTS["modelopt-fp8"]))
    report = explain(shared(), folder, Request("", "B200"), "0.36.0")
    assert (report.loads, report.choices("linear")) == (True, ("FlashInferFp8LinearKernel",))


def test_a_checkpoints_own_kv_cache_scheme(serve):
    [layer] = serve("", "modelopt-fp8", "A100").attention
    assert layer.backend == "FLASHINFER" and "make the KV cache fp8" in layer.remarks[0]


def test_a_models_hook_forces_its_attention_backend(serve):
    report = serve("", {"config.json": GEMMA_4}, "A100")
    assert backends(report.attention) == {("selected", "TRITON_ATTN")}
    assert "Gemma4Config sets attention_config.backend" in report.attention[0].remarks[0]


def test_awq_experts_that_divert(serve):
    files = quantized(EXPERTS, quant_method="awq", bits=4, group_size=128, zero_point=True)
    assert [x.loader.name for x in serve("", files, "MI300X").experts] == ["MoeWNA16Method"]


def test_a_model_that_vllm_lacks_is_not_covered(serve):
    report = serve("", quantized(EXPERTS | {"architectures": ["New"]}, **made.BLOCKS), "H100")
    assert (report.experts, report.uncovered_parts) == ((), ("moe", "attention"))
    assert "this revision has no New" in report.not_covered[0]


def test_a_long_answer_fits_one_screen_and_says_what_it_leaves_out(serve):
    report = serve("-tp 8 --port 1", "fp8-latent", "A100")
    short, whole = (to_text(blocks_of(report, everything), 120) for everything in (False, True))
    assert short.count("\n") <= 40 < whole.count("\n")
    assert short.splitlines()[-1].startswith("--all adds")
    for kept in ("It falls back", "--port", "MARLIN", "TRITON_MLA", "--linear-backend", "lm_head"):
        assert kept in short
    for layer in (*report.layers, *report.experts, *report.attention):
        assert layer.name in whole and all(c.kernel in whole for c in layer.candidates[:-1])


def test_several_gpus_give_one_table(tmp_path):
    folder = str(write(tmp_path, CHECKPOINTS["compressed-int8"]))
    several = explain(shared(), folder, None, "0.35.0", on=["A100", "B200"])
    assert [(r.gpu, r.loads) for r in several.reports] == [("A100", True), ("B200", False)]
    assert several.reports[1].layers[0].hazards and "(can't run)" in text_of(several)


def test_a_side_file_that_vllm_ignores(serve):
    files = {
        "config.json": made.LLAMA_8B,
        "hf_quant_config.json": {"quantization": {"quant_algo": "NVFP4"}},
    }
    report = serve("", files, "B200")
    assert (report.method, report.loads) == (None, None)
    assert "says NVFP4, but vLLM ignores" in report.warnings[0]


def test_autoround_quantizes_the_narrow_projection(tmp_path):
    settings = {"packing_format": "auto_round:auto_gptq", "bits": 4, "group_size": 128, "sym": True}
    base = {**made.QWEN3_5["text_config"], "linear_num_value_heads": 32}
    files = quantized(base, quant_method="auto-round", **settings)
    report = explain(shared(), str(write(tmp_path, files)), Request("", "RTX 3090"), "0.20.0", 2)
    refused = [(x.name, x.shape[0]) for x in report.layers if x.status == "refused"]
    assert (report.loads, refused) == (False, [("linear_attn.in_proj_ba", 32)])


BRANCHES = """
services:
  chat:
    image: mine
    entrypoint: [sh, -c, "if [ -f /a ]; then vllm serve awq --port 1; else vllm serve awq FLAG; fi"]
"""


def test_branches_with_the_same_answer_give_one(tmp_path):
    write(tmp_path / "awq", CHECKPOINTS["awq"])
    (tmp_path / "kbtrack.toml").write_text('deployment = [{name="chat", on="A100", file="c.yaml"}]')

    def answer(flag):
        (tmp_path / "c.yaml").write_text(BRANCHES.replace("FLAG", flag))
        return explain(shared(), str(tmp_path / "c.yaml"), Request("", "A100"), "0.35.0")

    assert [r.name for r in answer("-tp 2").reports] == ["chat, branch 1", "chat, branch 2"]
    assert "may take flags that vLLM refuses" in answer("--omni").reports[1].warnings[0]
    assert answer("--seed 1").unused_flags == ("--port", "--seed")
    assert Deployments(Workspace(tmp_path)).answer("chat", shared().revision("0.35.0")).loads


CONFIGURATION = """
deployment = [
  { name = "same", on = "A100", command = "vllm serve ./awq" },
  { name = "stops", on = "A100", command = "VLLM_MARLIN_INPUT_DTYPE=int8 vllm serve ./awq" },
  { name = "moves", file = "pod.yaml" },
  { name = "no model", on = "A100", command = "vllm serve ./gone" },
  { name = "no file", on = "A100", file = "gone.yaml" },
]
"""
POD = """
kind: Pod
spec:
  nodeSelector: {cloud.google.com/gke-accelerator: nvidia-h100-80gb}
  containers: [{image: "vllm/vllm-openai:v0.20.0", args: [./nvfp4]}]
"""


def test_named_deployments_in_an_upgrade(tmp_path):
    (tmp_path / "kbtrack.toml").write_text(CONFIGURATION)
    (tmp_path / "pod.yaml").write_text(POD)
    write(tmp_path / "awq", CHECKPOINTS["awq"])
    write(tmp_path / "nvfp4", CHECKPOINTS["modelopt-nvfp4"])
    revisions = map(shared().revision, ("0.31.0", "0.35.0"))
    diffs = Deployments(Workspace(tmp_path, offline=True)).compare(*revisions)
    assert [(d.loads_before, d.loads_after, [c.kind for c in d.changes]) for d in diffs] == [
        (True, True, []),
        (True, False, ["start"]),
        (True, True, ["kernel"]),
        (None, None, ["undecided"]),
        (None, None, ["undecided"]),
    ]
    assert diffs[0].summary == "no change"
    assert diffs[2].summary == "linear layers: MarlinNvFp4LinearKernel → HummingNvFp4LinearKernel"


@pytest.fixture
def read(tmp_path):
    def read(text, gpu, **machine):
        (tmp_path / "vllm.log").write_text(text)
        return explain(shared(), str(tmp_path / "vllm.log"), Request("", gpu, **machine))

    return read


def test_a_crash_in_the_selected_kernel_gives_the_flag_for_another(read):
    ran = log(start("0.31.0"), "Selected DeepGemmFp8BlockScaledMMKernel for Fp8LinearMethod")
    report = read(f"{ran}RuntimeError: Assertion error (deepgemm-src/a.hpp:1)\n", "RTX PRO 6000")
    assert (report.outcome, report.layers[0].agreement) == ("failed", "crashed")
    assert "--linear-backend cutlass" in text_of(report) and "predicted" not in text_of(report)


def test_a_refusals_reasons_tell_the_scheme_and_rule_causes_out(read):
    failure = (
        "ValueError: Failed to find a kernel that can implement the ScaledMM linear layer. "
        "Reasons:\n"
        "B12xTensorFP8ScaledMMLinearKernel requires static per-tensor activation scales.\n"
    )
    ran = log(start("0.31.0", "linear_backend='b12x'")) + failure
    [layer] = read(ran, "GB10", with_packages=("b12x",)).layers
    assert (layer.scheme, [p.causes for p in layer.predictions]) == ("fp8_channel", [()])


def test_the_model_type_of_an_earlier_line_counts(read):
    lines = "Auto-disabled DeepGemm for model_type=qwen3_5_text on Blackwell.", start("0.31.0")
    ran = log(*lines, "Selected CutlassFp8BlockScaledMMKernel for Fp8LinearMethod")
    assert read(ran, "DGX Spark GB10").layers[0].agreement == "as predicted"


def test_experts_and_attention_in_a_log(read):
    lines = (
        "Using TRITON Fp8 MoE backend out of potential backends: [].",
        "Using FLASHINFER attention backend out of potential backends: [].",
    )
    report = read(log(start("0.31.0", "quantization=fp8, kv_cache_dtype=auto"), *lines), "H100")
    assert [(x.backend, x.agreement) for x in report.experts] == [("TRITON", "as predicted")]
    [attention] = report.attention
    assert (attention.agreement, attention.predictions[0].backend) == ("differs", "FLASH_ATTN")
    # The line says that the selector chose, so no flag asked for it.
    assert not any("--attention-backend" in cause for cause in attention.predictions[0].causes)


def test_an_asked_backend_is_not_taken_for_the_draft_models_too(read):
    lines = (
        "Using AttentionBackendEnum.TRITON_ATTN backend.",
        "Loading drafter model...",
        "Using FLASH_ATTN attention backend out of potential backends: [].",
    )
    main, draft = read(log(start("0.31.0"), *lines), "H100").attention
    assert (main.agreement, draft.agreement) == ("as predicted", "as predicted")
    assert "asked for it by name" in main.remark and "draft model" in draft.remark


def test_a_checkpoints_kv_cache_scheme_in_a_log(read):
    chosen = "Using FLASHINFER attention backend out of potential backends: []."
    ran = log(start("0.31.0", "quantization=compressed-tensors, kv_cache_dtype=auto"), chosen)
    assert "an fp8 KV cache" in read(ran, "GB10").attention[0].predictions[0].causes
    ran += log("FlashInfer resolved query dtypes: kv_cache_dtype=torch.float8_e4m3fn, arch=sm121")
    assert read(ran, "GB10").attention[0].agreement == "as predicted"


WIDE = "'data_parallel_size': 2, 'enable_expert_parallel': True"


@pytest.mark.parametrize(
    ("flags", "line", "gpu", "right", "wrong"),
    [
        ("", "", "B200", "FLASHINFER_TRTLLM", "TRITON"),
        ("'enable_lora': True", "", "B200", "TRITON", "FLASHINFER_TRTLLM"),
        (
            f"{WIDE}, 'all2all_backend': 'deepep_low_latency'",
            "",
            "H100",
            "BATCHED_DEEPGEMM",
            "DEEPGEMM",
        ),
        (
            WIDE,
            "Using DeepEPLLAll2AllManager all2all manager.",
            "H100",
            "BATCHED_DEEPGEMM",
            "DEEPGEMM",
        ),
        (
            WIDE,
            "Using AgRsAll2AllManager all2all manager.",
            "H100",
            "FLASHINFER_CUTLASS",
            "BATCHED_DEEPGEMM",
        ),
    ],
)
def test_lora_and_the_all_to_all_backend_go_into_the_prediction(
    read, flags, line, gpu, right, wrong
):
    ran = log(f"non-default args: {{{flags}}}", start("0.31.0", "quantization=fp8"), line)
    layers = [
        read(ran + log(f"Using {name} Fp8 MoE backend out of potential"), gpu).experts[0]
        for name in (right, wrong)
    ]
    assert [layer.agreement for layer in layers] == ["as predicted", "differs"]


def test_an_all_to_all_backend_is_a_cause_only_if_the_log_names_none(read):
    ran = log(f"non-default args: {{{WIDE}}}", start("0.31.0", "quantization=fp8"))
    ran += log("Using BATCHED_DEEPGEMM Fp8 MoE backend out of potential")
    cause = "the all-to-all backend deepep_low_latency"
    assert cause in text_of(read(ran, "H100"))
    ran += log("Using AgRsAll2AllManager all2all manager.")
    assert cause not in text_of(read(ran, "H100"))


def test_attention_that_is_named_in_words_is_predicted(read):
    ran = log(start("0.31.0"), "Using Flash Attention backend for ViT model.")
    [layer] = read(ran + log("Using Flash Attention backend."), "xpu").attention
    assert (layer.backend, layer.agreement) == ("FLASH_ATTN", "as predicted")
    ran += log("Using Triton backend.")
    assert read(ran, "xpu").attention[0].agreement == "differs"
    asked = log("non-default args: {'attention_backend': 'TRITON_ATTN'}")
    assert read(asked + ran, "xpu").attention[0].agreement == "as predicted"


def logged_choices(source):
    """Each fixed message of a platform that stands before its return of an attention backend."""
    for platform in ("xpu", "rocm"):
        for node in ast.walk(ast.parse(source.read(f"vllm/platforms/{platform}.py"))):
            blocks = [getattr(node, name, None) for name in ("body", "orelse")]
            for first, second in (p for b in blocks if type(b) is list for p in pairwise(b)):
                returned = type(second) is ast.Return and re.fullmatch(
                    r"return AttentionBackendEnum\.(\w+)\.get_path\(\)", ast.unparse(second)
                )
                if returned and ast.unparse(first).startswith("logger."):
                    yield first.value.args[0].value, returned[1]


@pytest.mark.parametrize("rev", ["0.17.0", "0.31.0", "0.36.0"])
def test_the_words_for_attention_mean_what_the_platform_returns(rev):
    choices = dict(logged_choices(shared().revision(rev).source))
    assert len(choices) > 5
    for message, backend in choices.items():
        named = read_log([log(message).encode()]).run.named
        assert [each.backend for each in named] == [backend], message


def test_a_cause_does_not_contradict_another_line(read):
    ran = log(start("0.31.0"), "Selected CutlassFP8ScaledMMLinearKernel for Fp8LinearMethod")
    missing = "flashinfer is missing or unusable"
    assert missing in text_of(read(ran, "GB10"))
    ran += log("Using FlashInferCutlassNvFp4LinearKernel for NVFP4 GEMM")
    assert missing not in text_of(read(ran, "GB10"))


def test_the_version_of_nvcc_counts(read):
    ran = log("Selected CutlassFp8BlockScaledMMKernel for Fp8LinearMethod")
    for nvcc, agreement in (("12.4.131", "as predicted"), ("Could not collect", "differs")):
        facts = environment("NVIDIA B200", "0.35.0", nvcc=nvcc)
        assert read(facts + ran, "").layers[0].agreement == agreement


@pytest.mark.parametrize(
    ("command", "is_refused"),
    [
        ("vllm serve --served-model-name a MODEL", True),
        ("vllm serve -tp 1 MODEL --served_model_name=a", True),
        ("docker run vllm/vllm-openai -tp 1 MODEL --served-model-name $NAME", True),
        ("vllm serve MODEL --served-model-name a", False),
        ("vllm serve -tp 1 MODEL", False),
        ("vllm serve --served-model-name a --model MODEL", False),
        ("vllm serve --served-model-name=a $MORE", False),
        ("vllm serve --served-model-name a --config absent.yaml", False),
        ("python -m vllm.entrypoints.openai.api_server --served-model-name a", False),
    ],
)
def test_the_parser_wants_the_model_before_its_served_name(tmp_path, command, is_refused):
    command = command.replace("MODEL", str(write(tmp_path / "m", CHECKPOINTS["awq"])))
    report = explain(shared(), "", Request("", "A100"), "0.35.0", serve=command)
    told = ["as the first positional argument" in each.message for each in report.obstacles]
    assert told == [True] * is_refused
    assert not (is_refused and report.unresolved)


@pytest.mark.parametrize(
    ("flags", "kernel"),
    [
        ("-dp 2 -ep", "TrtLlmFp8ExpertsModular"),
        ("-dp 2 -ep --data-parallel-size-local 1", "TrtLlmFp8ExpertsMonolithic"),
        ("-dp 2 -ep --moe-backend triton", "TritonExperts"),
        ("--enable-lora", "TritonExperts"),
        ("--enable-lora --lora-target-modules qkv_proj", "TrtLlmFp8ExpertsMonolithic"),
    ],
)
def test_experts_follow_lora_and_the_engines_own_all_to_all_backend(serve, flags, kernel):
    files = quantized(EXPERTS | {"norm_topk_prob": True}, **made.BLOCKS)
    report = serve(flags, files, "B200", rev="0.36.0")
    [layer] = report.experts
    assert (report.loads, layer.kernel, layer.cost.kind) == (True, kernel, "native")
    assert layer.candidates


@pytest.mark.parametrize(("is_weight_only", "cost"), [(True, "native"), (False, "weight-only")])
def test_experts_whose_loader_chooses_itself_have_a_cost(serve, is_weight_only, cost):
    weights = made.NVFP4 | {"strategy": "group", "group_size": 32}
    inputs = None if is_weight_only else weights | {"dynamic": True}
    files = made.compressed(EXPERTS, "mxfp4-pack-quantized", weights, inputs)
    [layer] = serve("", files, "H100").experts
    assert (layer.status, layer.backend, layer.cost.kind) == ("bypassed", "MARLIN", cost)
    [layer] = serve("", files, "B200").experts
    assert layer.kernel == "CutlassExpertsMxfp4" and layer.backend != "MARLIN"


def test_a_checkpoint_that_names_slices_of_a_layer_is_in_doubt(serve):
    assert not serve("", "modelopt-mamba", "B200", rev="0.36.0").layout_in_doubt
    layers = made.NEMOTRON_LAYERS | {"backbone.layers.0.mixer.z_proj": {"quant_algo": "FP8"}}
    files = made.modelopt(made.NEMOTRON, "MIXED_PRECISION", quantized_layers=layers)
    report = serve("", files, "B200", rev="0.36.0")
    assert report.layout_in_doubt and "names z_proj" in text_of(report)


BLOCK_FP8 = '[[deployment]]\nname = "chat"\non = "A100"\ncommand = "vllm serve ./m"\n'


def test_a_renamed_kernel_is_no_change_and_mends_no_hazard(tmp_path):
    (tmp_path / "kbtrack.toml").write_text(BLOCK_FP8)
    write(tmp_path / "m", CHECKPOINTS["fp8-block"])
    named = Deployments(Workspace(tmp_path, offline=True))
    revisions = [shared().revision(rev) for rev in ("0.35.0", "0.36.0")]
    old, new = "MarlinFP8ScaledMMLinearKernel", "MarlinFp8LinearKernel"
    [diff] = named.compare(*revisions)
    assert (diff.changes, diff.summary) == ((), f"no change; {old} is now named {new}")

    before, after = (named.answer("chat", revision) for revision in revisions)
    hazard = Hazard(message="Our build lacks it", evidence="your configuration")
    layers = tuple(msgspec.structs.replace(x, hazards=(hazard,)) for x in before.layers)
    before = msgspec.structs.replace(before, loads=False, layers=layers)
    assert compared("chat", before, after, {}).summary == "starts now"
    diff = compared("chat", before, after, {old: new})
    assert diff.loads_after is None and "its hazard doesn't name: Our build" in diff.summary


@pytest.mark.parametrize("kernel", ["MarlinFP8*", "FlashAttentionBackend"])
@pytest.mark.parametrize(
    ("cited", "loads", "words"),
    [("VLLM_CACHE_ROOT", False, "Ours lacks it"), ("NO_SUCH_TEXT", None, "the hazard ours holds")],
)
def test_a_hazard_whose_code_changed_leaves_the_start_open(tmp_path, kernel, cited, loads, words):
    (tmp_path / "kbtrack.toml").write_text(
        f'{BLOCK_FP8}[hazard.ours]\nkernels = ["{kernel}"]\nmessage = "Ours lacks it"\n'
        f'rests_on = [{{ file = "vllm/envs.py", text = "{cited}" }}]\n'
    )
    write(tmp_path / "m", CHECKPOINTS["fp8-block"])
    workspace = Workspace(tmp_path, offline=True)
    report = Deployments(workspace).answer("chat", workspace.revision("0.35.0"))
    assert report.loads is loads and words in report.summary


def test_blocks_of_linear_attention_have_no_latent_projections(serve):
    kinds = {"num_hidden_layers": 4, "linear_attn_config": {"kda_layers": [1, 2, 3]}}
    report = serve("", quantized(made.DEEPSEEK | kinds, **made.BLOCKS), "H100")
    assert {x.blocks for x in report.layers if x.name.startswith("self_attn")} == {(3,)}
