import functools
import json

import pytest

from kbtrack.deployments import explain
from kbtrack.deployments.checkpoints import rules
from kbtrack.deployments.data import data
from kbtrack.output.report.explain import blocks_of
from kbtrack.selection.program import Program
from kbtrack.support.document import to_text
from kbtrack.workspace.questions import Request, select
from kbtrack.workspace.workspace import Workspace
from tests.deployments import checkpoints as made
from tests.deployments import fingerprints
from tests.deployments.checkpoints import CHECKPOINTS, LLAMA_8B, compressed, quantized, write
from tests.deployments.logs import FAILURE, MARLIN_FP4, NO_FP4, TABLE, environment, log, start

pytestmark = pytest.mark.real


@functools.cache
def shared():
    return Workspace(notify=lambda message: None)


@pytest.fixture
def ask(tmp_path):
    def ask(files, gpu, rev="0.31.0", tp=1, **settings):
        folder = write(tmp_path, CHECKPOINTS[files] if isinstance(files, str) else files)
        return explain(shared(), str(folder), Request("", gpu, **settings), rev, tp)

    return ask


@pytest.fixture
def read(tmp_path):
    def read(text, gpu=""):
        (tmp_path / "vllm.log").write_text(text)
        return explain(shared(), str(tmp_path / "vllm.log"), Request("", gpu))

    return read


def text_of(report):
    return to_text(blocks_of(report, everything=True), 1000)


# What people saw on real GPUs, and published at these addresses.
REPORTED = {
    "https://github.com/vllm-project/vllm/issues/55008": (
        "0.29.0", "A100-PCIE-40GB", "fp8_tensor", "CutlassFP8ScaledMMLinearKernel", "fp8-static",
    ),
    "https://github.com/vllm-project/vllm/issues/58241": (
        "0.29.0", "RTX 6000 Ada", "fp8_block", "MarlinFP8ScaledMMLinearKernel", "fp8-block",
    ),
    "https://github.com/vllm-project/vllm/issues/57838": (
        "0.28.0", "Radeon AI PRO R9700", "fp8_channel", "RowWiseTorchFP8ScaledMMLinearKernel",
        "compressed-fp8",
    ),
}  # fmt: skip


@pytest.mark.parametrize("address", REPORTED)
def test_reports_from_real_hardware(ask, read, address):
    rev, gpu, scheme, kernel, checkpoint = REPORTED[address]
    assert select(shared(), Request(scheme, gpu), rev).answer.kernel == kernel
    assert {(x.scheme, x.kernel) for x in ask(checkpoint, gpu, rev).layers} == {(scheme, kernel)}
    [layer] = read(log(start(rev), f"Selected {kernel} for Fp8LinearMethod"), gpu).layers
    assert {own.scheme: own.kernel for own in layer.predictions}[scheme] == kernel


@pytest.mark.parametrize(
    ("name", "gpu", "rev", "scheme", "kernel", "cost"),
    [
        ("compressed-fp8", "A100", "0.31.0", "fp8_w8a16", "HummingFP8ScaledMM", "weight-only"),
        ("modelopt-fp8", "A100", "0.31.0", "fp8_tensor", "MarlinFP8ScaledMM", "weight-only"),
        ("compressed-fp8", "H100", "0.35.0", "fp8_channel", "CutlassFP8ScaledMM", "native"),
        ("compressed-int8", "A100", "0.31.0", "int8_w8a8", "CutlassInt8ScaledMM", "native"),
        ("compressed-int4", "A100", "0.35.0", "w4a16_gptq", "Marlin", "native"),
        ("compressed-nvfp4", "MI300X", "0.35.0", "nvfp4_w4a4", "EmulationNvFp4", "emulated"),
        ("modelopt-nvfp4", "H100", "0.31.0", "nvfp4_w4a4", "MarlinNvFp4", "weight-only"),
        ("modelopt-nvfp4", "RTX 5090", "0.31.0", "nvfp4_w4a4", "FlashInferCutlassNvFp4", "native"),
        ("gptq", "H100", "0.31.0", "w4a16_gptq", "Machete", "native"),
        ("gptq-act-order", "A100", "0.29.0", "w8a16", "Marlin", "native"),
        ("awq", "RTX 4090", "0.31.0", "w4a16_awq", "Marlin", "native"),
        ("awq-float32", "T4", "0.31.0", "w4a16_awq", "Marlin", "native"),
        ("quark-fp8", "L40S", "0.31.0", "fp8_tensor", "CutlassFP8ScaledMM", "native"),
        ("quark-mxfp4", "MI300X", "0.31.0", "mxfp4_w4a4", "EmulationMxfp4", "emulated"),
    ],
)
def test_a_checkpoint_on_a_gpu(ask, name, gpu, rev, scheme, kernel, cost):
    report = ask(name, gpu, rev)
    assert report.loads is True
    found = {(own.scheme, own.kernel, own.cost.kind) for own in report.layers}
    assert found == {(scheme, f"{kernel}LinearKernel", cost)}


@pytest.mark.parametrize(
    ("name", "gpu", "tp", "error"),
    [
        ("quark-fp8", "A100", 1, "Min capability: 89. Current capability: 80."),
        ("modelopt-nvfp4", "V100", 1, "Minimum capability: 75. Current capability: 70."),
        ("modelopt-nvfp4", "Arc Pro B60", 1, "not supported in xpu"),
        ("gptq-act-order", "A100", 1, "desc_act"),
        ("fp8-static", "H100", 3, "32 is not divisible by 3"),
        ("fp8-latent", "H100", 32, "not divisible by weight quantization block_k = 128"),
        (quantized(LLAMA_8B, quant_method="exl3"), "H100", 1, "Unknown quantization method: exl3"),
    ],
)
def test_why_it_does_not_load(ask, name, gpu, tp, error):
    report = ask(name, gpu, tp=tp)
    assert report.loads is False
    assert error in text_of(report)
    assert all(own.file and not own.kernel for own in report.layers if own.status == "refused")


def test_the_floor_and_the_reroute(ask):
    loader = ask("quark-fp8", "A100").layers[0].loader
    assert (loader.min_capability, loader.admits) == (89, False)
    loader = ask("compressed-fp8", "A100").layers[0].loader
    assert (loader.name, loader.min_capability) == ("CompressedTensorsW8A16Fp8", 75)
    assert "CompressedTensorsW8A8Fp8 needs capability 89" in loader.rerouted


def test_shapes_on_one_rank(ask):
    shapes = [own.shape for own in ask("modelopt-fp8", "H100", tp=16).layers]
    assert shapes == [(768, 8192), (8192, 512), (3584, 8192), (8192, 1792)]
    report = ask("fp8-latent", "H100", tp=8)
    found = {own.name: (own.shape, len(own.blocks)) for own in report.layers}
    assert found["self_attn.fused_qkv_a_proj"] == ((2112, 7168), 61)
    assert found["self_attn.kv_b_proj"] == ((4096, 512), 61)
    assert found["mlp.down_proj"] == ((7168, 2304), 3)
    assert found["mlp.shared_experts.gate_up_proj"] == ((512, 7168), 58)
    assert [(x.scheme, len(x.blocks)) for x in report.experts] == [("moe:fp8_block", 58)]
    assert [(x.scheme, len(x.blocks)) for x in report.attention] == [("attention:mla", 61)]


def test_mixed_precision(ask):
    layers = ask("modelopt-mixed", "RTX 4090").layers
    assert [(own.blocks, own.scheme) for own in layers if own.name == "mlp.down_proj"] == [
        ((0, 1, 2), "nvfp4_w4a4"),
        ((3,), "fp8_tensor"),
    ]


def test_ignore_lists(ask):
    ignore = [r"re:.*layers\.[01]\.mlp\..*", "re:.*o_proj"]
    files = compressed(
        LLAMA_8B | {"num_hidden_layers": 3}, "pack-quantized", made.INT4, None, ignore
    )
    plain = {x.name: x.blocks for x in ask(files, "A100").layers if x.status == "unquantized"}
    assert plain == {
        "self_attn.o_proj": (0, 1, 2),
        "mlp.gate_up_proj": (0, 1),
        "mlp.down_proj": (0, 1),
    }
    report = ask("modelopt-experts-only", "B200")
    assert {own.status for own in report.layers} == {"unquantized"}
    assert [own.status for own in report.experts] == ["unknown"]  # It names no scoring_func.


def test_gptq_with_settings_for_single_layers(ask):
    files = quantized(LLAMA_8B, **made.GPTQ, dynamic={"-:.*attn.*": {}, "+:.*down.*": {"bits": 8}})
    assert [own.scheme for own in ask(files, "A100").layers] == [None, None, "w4a16_gptq", "w8a16"]


def test_a_quantization_file_that_needs_a_flag(ask):
    settings = {"bits": 4, "group_size": 128, "desc_act": False, "sym": True}
    report = ask({"config.json": LLAMA_8B, "quantize_config.json": settings}, "A100")
    assert {own.kernel for own in report.layers} == {"MarlinLinearKernel"}
    assert "--quantization gptq" in report.warnings[0]


def test_awq_can_bypass_the_selector(ask):
    for report in ask("awq", "MI300X"), ask("awq", "A100", env={"VLLM_BATCH_INVARIANT": "1"}):
        found = {(own.status, own.kernel, own.loader.name) for own in report.layers}
        assert found == {("bypassed", None, "AutoAWQLinearMethod")}


def test_an_unquantized_model(ask):
    report = ask({"config.json": LLAMA_8B}, "H100")
    assert (report.method, {own.status for own in report.layers}) == (None, {"unquantized"})
    assert "not quantized" in report.not_covered[0]
    assert "None of the layers that are covered is quantized." in text_of(report)


def test_the_flag_that_is_offered_gets_its_kernel(ask):
    layer = ask("modelopt-nvfp4", "RTX 5090", without_packages=("flashinfer",)).layers[0]
    options = {option.kernel: option.ways for option in layer.options}
    assert "flashinfer installed" in options["FlashInferCutlassNvFp4LinearKernel"]
    assert "--linear-backend marlin" in options["MarlinNvFp4LinearKernel"]
    forced = ask("modelopt-nvfp4", "RTX 5090", linear_backend="marlin").layers[0]
    assert forced.kernel == "MarlinNvFp4LinearKernel"


def test_an_ungated_kernel_is_not_offered_without_a_warning(ask):
    expected = "FlashInferTrtllmNvFp4LinearKernel (ungated, so it may not run here)"
    assert expected in text_of(ask("modelopt-nvfp4", "RTX 4090"))


def test_a_rule_says_when_its_code_differs(tree):
    other = Program(shared().source(tree()))
    assert "has no LlamaForCausalLM" in next(rules.layout_doubts(other, "llama"))
    assert "differs from the code" in next(rules.side_file_doubts(other))


def test_fingerprints_are_regenerated():
    text = fingerprints.RULES.read_text(encoding="utf-8")
    lacking = text.replace('["4af912f4e7e8"]', "[]")
    program, shown = shared().revision("0.35.0").analysis.program, []
    assert fingerprints.confirmed(lacking, program, shown.append) == text != lacking
    assert len(shown) == 1 and "QKVParallelLinear(" in shown[0]


def test_an_edited_layer_unconfirms_its_rule(monkeypatch):
    program = shared().analysis("0.35.0").program
    monkeypatch.setitem(data("rules")["transformers"], "checked", ["0" * 12])
    assert "Transformers backend differs" in next(rules.layout_doubts(program, "llama"))


@pytest.mark.parametrize("rev", ["0.31.0", "0.35.0"])
def test_every_rule_is_confirmed(ask, rev):
    assert ask("modelopt-fp8", "H100", rev).warnings == ()
    program = shared().analysis(rev).program
    for rule in data("rules")["layout"]:
        assert list(rules.layout_doubts(program, rule["model_types"][0])) == []


def test_a_refusal_of_guessed_layers_says_so(ask):
    report = ask(quantized(LLAMA_8B | {"model_type": "new"}, **made.BLOCKS), "H100", tp=3)
    assert (report.loads, report.layout_in_doubt) == (False, True)
    assert "would not load it, if its layers are as listed" in text_of(report)


def test_modelopts_file_alone_may_not_be_what_vllm_reads(ask):
    files = {"hf_quant_config.json": CHECKPOINTS["modelopt-fp8"]["hf_quant_config.json"]}
    assert "Give the folder" in ask(files, "H100").warnings[0]


def quantized_layers(report):
    return [(own.name, own.blocks, own.shape, own.scheme) for own in report.layers if own.scheme]


def test_mixed_precision_in_mamba_blocks(ask):
    assert quantized_layers(ask("modelopt-mamba", "B200", "0.35.0", tp=2)) == [
        ("mixer.in_proj", (0,), (9280, 4096), "fp8_tensor"),
        ("mixer.out_proj", (0,), (4096, 4096), "fp8_tensor"),
        ("mixer.shared_experts.up_proj", (1,), (2688, 4096), "fp8_tensor"),
    ]


def test_mixed_precision_in_linear_attention(ask):
    report = ask("modelopt-delta-net", "DGX Spark", "0.35.0")
    assert quantized_layers(report) == [
        ("linear_attn.in_proj_qkvz", (0,), (16384, 5120), "fp8_tensor"),
        ("mlp.down_proj", (0,), (5120, 17408), "nvfp4_w4a16"),
    ]
    # Any backend without such a kernel gets this one too, as the selector falls back.
    [options] = [own.options for own in report.layers if own.scheme == "nvfp4_w4a16"]
    ways = {option.kernel: option.ways for option in options}
    assert ways["FlashInferCuteDslNvFp4W4A16LinearKernel"] == (
        "--linear-backend flashinfer_cutedsl",
    )


@pytest.mark.parametrize(
    ("weights", "problem"),
    [
        (made.scales(4, "int", "group", group_size=128, actorder="weight"), None),
        (made.scales(4, "int", "group", group_size=128, actorder="group"), "actorder"),
        (made.scales(4, "int", "group", group_size=128, actorder=True), "actorder"),
        (made.scales(4, "int", "channel", group_size=128), "group_size 128"),
        (made.scales(4, "int", "group"), "group_size None"),
        (made.scales(4, "int", "channel", novel=1), "novel"),
    ],
)
def test_what_compressed_tensors_rejects(ask, weights, problem):
    report = ask(compressed(LLAMA_8B, "pack-quantized", weights), "H100", "0.35.0")
    assert report.loads is (problem is None)
    assert (problem or "") in (report.layers[0].error or "")


def test_an_older_compressed_tensors_takes_actorder(ask):
    weights = made.scales(4, "int", "group", group_size=128, actorder="group")
    assert ask(compressed(LLAMA_8B, "pack-quantized", weights), "H100", "0.24.0").loads


def test_the_small_projection_of_linear_attention(ask):
    block = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
    parts = [f"model.language_model.layers.0.linear_attn.in_proj_{x}" for x in "ab"]

    def status(**settings):
        report = ask(quantized(made.QWEN3_5, **settings), "H100", "0.35.0")
        return [own.status for own in report.layers if own.name.endswith("in_proj_ba")], report

    weights = made.scales(8, "float", "block", block_structure=[128, 128])
    inputs = made.scales(8, "float", "group", group_size=128, dynamic=True)
    strict = compressed({}, "float-quantized", weights, inputs)["config.json"]
    assert status(**strict["quantization_config"])[0] == ["refused"]
    assert status(**block)[0] == ["selected"]
    assert status(**block, modules_to_not_convert=parts)[0] == ["unquantized"]
    found, report = status(quant_method="gptq", bits=4, group_size=128, sym=True, desc_act=False)
    assert found == []
    assert any("in_proj_ba" in line for line in report.not_covered)


@pytest.mark.parametrize(
    ("entry", "is_ignored"),
    [
        ("model.language_model.layers.1.self_attn.o_proj", True),  # The mapper renames it.
        ("re:language_model.model.layers.*o_proj", True),
        ("re:model.language_model.layers.*o_proj", False),  # 0.31.0 renames no pattern.
    ],
)
def test_entries_match_the_names_that_vllm_gives_the_layers(ask, entry, is_ignored):
    report = ask(compressed(made.QWEN3_5, "float-quantized", *made.FP8_DYNAMIC, [entry]), "H100")
    [layer] = [own for own in report.layers if own.name == "self_attn.o_proj"]
    assert (layer.status == "unquantized", report.layout_in_doubt) == (is_ignored, False)


def test_a_long_ignore_list_in_a_models_own_names(ask):
    names = [f"self_attn.{x}_proj" for x in "qkvo"] + [
        f"feed_forward.{x}_proj" for x in ("gate", "up", "down")
    ]
    ignore = [f"language_model.model.layers.{b}.{name}" for b in range(48) for name in names]
    ignore += [f"vision_model.layers.{b}.mlp.fc{n}" for b in range(34) for n in range(9)]
    files = compressed(made.LLAMA_4, "float-quantized", *made.FP8_DYNAMIC, ignore)
    odd = tuple(range(1, 48, 2))
    assert quantized_layers(ask(files, "H100", "0.35.0")) == [
        ("feed_forward.shared_expert.gate_up_proj", odd, (16384, 5120), "fp8_channel"),
        ("feed_forward.shared_expert.down_proj", odd, (5120, 8192), "fp8_channel"),
    ]


def test_quark_with_another_scheme_for_attention(ask):
    files = made.quark(made.DEEPSEEK, made.QUARK_MX, made.QUARK_MX | {"is_dynamic": True})
    channel = made.QUARK_FP8 | {"qscheme": "per_channel"}
    own = {"weight": channel, "input_tensors": channel | {"is_dynamic": True}}
    files["config.json"]["quantization_config"]["layer_quant_config"] = {"*self_attn*": own}
    found = {(x.name.partition(".")[0], x.scheme) for x in ask(files, "MI355X", "0.35.0").layers}
    assert found == {("self_attn", "fp8_channel"), ("mlp", "mxfp4_w4a4")}


def test_the_command_line(kb, tmp_path):
    write(tmp_path, CHECKPOINTS["gptq"])
    result = kb("explain", "config.json", "--on", "a100", "--at", "0.31.0", "--format", "json")
    first = result.json["layers"][0]
    assert (result.status, result.json["kind"]) == (0, "checkpoint")
    assert [first[key] for key in ("name", "scheme", "kernel")] == [
        "self_attn.qkv_proj",
        "w4a16_gptq",
        "MarlinLinearKernel",
    ]


def test_a_log_as_predicted(read):
    report = read(environment("NVIDIA A100-SXM4-80GB", "0.31.0") + log(MARLIN_FP4, NO_FP4))
    [layer] = report.layers
    assert (report.hardware, report.revision) == ("sm80", "0.31.0")
    assert (layer.agreement, layer.cost.kind) == ("as predicted", "weight-only")
    assert layer.candidates[0].verdict == "refused"
    assert "MarlinNvFp4LinearKernel gives this warning" in report.messages[0].meaning


def test_a_log_that_differs_and_what_accounts_for_it(read):
    ran = log(start("0.31.0"), "Using CutlassNvFp4LinearKernel for NVFP4 GEMM", NO_FP4)
    report = read(ran, "B200")
    prediction = report.layers[0].predictions[0]
    assert report.layers[0].agreement == "differs"
    assert {"flashinfer is missing or unusable", "--linear-backend cutlass"} <= {*prediction.causes}
    assert "This is not what we predict" in text_of(report)
    assert "MoE path alone" in report.messages[0].meaning
    told = read(environment("NVIDIA B200", "0.31.0", packages=()) + ran).layers[0]
    assert told.predictions[0].kernel == "CutlassNvFp4LinearKernel"


def test_the_logs_own_flag_counts(read):
    ran = log(start("0.31.0", "kernel_config=KernelConfig(linear_backend='marlin')"), MARLIN_FP4)
    assert read(ran, "B200").layers[0].agreement == "as predicted"


def test_a_flag_that_the_log_rules_out_is_no_cause(read):
    ran = log(start("0.31.0", "kernel_config=KernelConfig(linear_backend='auto')"), MARLIN_FP4)
    [cause] = read(ran, "B200").layers[0].predictions[0].causes
    assert cause.startswith("VLLM_DISABLED_KERNELS=")


def test_the_table_of_backends_without_a_gpu(read):
    report = read(log(start("0.35.0"), MARLIN_FP4, TABLE))
    assert [(own.kernel, own.count) for own in report.layers] == [
        ("MarlinNvFp4LinearKernel", 128),
        (None, 1),
    ]
    assert (report.layers[0].agreement, report.layers[0].cost.kind) == ("unknown", "weight-only")
    assert "give --on" in report.warnings[0]


def test_a_failure_gives_its_reasons(read):
    report = read(log(start("0.31.0"), FAILURE), "V100")
    assert (report.layers[0].status, report.layers[0].kernel) == ("refused", None)
    assert "ConchLinearKernel: no such group size" in text_of(report)


def test_an_unknown_method_has_no_loader(kb, tmp_path):
    config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "hidden_size": 4096}
    config |= {"intermediate_size": 14336, "num_attention_heads": 32, "num_hidden_layers": 2}
    config["quantization_config"] = {"quant_method": "mystery"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    report = kb("explain", "config.json", "--on", "H100", "--at", "0.35.0", "--format", "json").json
    assert report["method"] == "mystery"
    assert [layer["loader"]["min_capability"] for layer in report["layers"]] == [None] * 4


@pytest.mark.parametrize(
    ("tag", "precision", "meaning"),
    [
        ("marlin.py:34", "FP4", "from linear layers"),
        ("marlin_utils_fp4.py:341", "FP4", "from the MoE path"),
        ("marlin_utils_fp8.py:100", "FP8", "from linear layers"),
        ("marlin_utils_fp8.py:230", "FP8", "from the MoE path"),
    ],
)
def test_the_loggers_tag_tells_whose_warning_it_is(read, tag, precision, meaning):
    warning = log(NO_FP4.replace("FP4", precision), prefix=f"WARNING 07-02 22:00:59 [{tag}] ")
    assert meaning in read(log(start("0.31.0")) + warning, "A100").messages[0].meaning


def test_a_group_size_can_account_for_a_kernel(read):
    report = read(
        log(start("0.31.0"), "Using MarlinLinearKernel for CompressedTensorsWNA16"), "H100"
    )
    assert "group size 32" in report.layers[0].predictions[0].causes
    assert "For w4a16_gptq, w4a16_awq and w8a16 we predict MacheteLinearKernel" in text_of(report)


def test_a_scheme_that_cannot_give_the_kernel_is_ruled_out(read):
    ran = log(start("0.35.0"), "Using FlashInferCutlassNvFp4LinearKernel for NVFP4 GEMM")
    report = read(ran, "GB10")
    assert report.layers[0].scheme == "nvfp4_w4a4"
    assert "As predicted, for nvfp4_w4a4." in text_of(report)


def test_a_backend_for_one_scheme_counts(read):
    flags = "linear_backend='auto', linear_backend_per_quant={'nvfp4_w4a4': 'marlin'}"
    [layer] = read(log(start("0.31.0", flags), MARLIN_FP4), "B200").layers
    assert layer.predictions[0].kernel == "MarlinNvFp4LinearKernel"


def test_a_weight_only_class_may_be_a_fallback(read):
    ran = log(
        start("0.31.0"), "Selected HummingFP8ScaledMMLinearKernel for CompressedTensorsW8A16Fp8"
    )
    assert "CompressedTensorsW8A8Fp8 needs capability 89" in read(ran, "A100").layers[0].remark
    assert read(ran, "H100").layers[0].remark is None


def test_a_kernel_that_was_selected_and_cannot_run(read):
    ran = log(start("0.31.0"), "RuntimeError: cutlass_scaled_mm_sm80_epilogue, c2x.cu:89")
    assert [(own.kind, own.line) for own in read(ran, "A100").messages] == [("cannot-run", 2)]


def test_a_package_that_the_loader_requires_is_offered(ask):
    report = ask("quark-mxfp4", "MI355X", "0.24.0", without_packages=("aiter",))
    assert report.loads is False
    assert report.warnings == ("The refusal is for a machine without aiter; try --with aiter.",)


def test_an_algorithm_that_the_loader_skips(ask):
    layers = {"model.layers.0.mlp.down_proj": {"quant_algo": "FP3"}}
    settings = {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}
    report = ask(quantized(LLAMA_8B, quant_method="modelopt", **settings), "H100", "0.24.0")
    assert "stores layers as FP3 that this revision builds unquantized" in report.warnings[0]


def test_layers_that_differ_only_in_size_are_told_once(ask):
    aiter = {"with_packages": ("aiter",), "env": {"VLLM_ROCM_USE_AITER": "1"}}
    text = text_of(ask("compressed-fp8", "MI300X", "0.35.0", **aiter))
    assert text.count("It may be ") == text.count("the first layer's sizes") == 1


def test_a_log_that_says_that_flashinfer_is_off(read):
    off = "FlashInfer kernels are disabled: no compiler"
    ran = log(start("0.35.0"), off, "Using CutlassNvFp4LinearKernel for NVFP4 GEMM")
    assert read(ran, "B200").layers[0].predictions[0].kernel == "CutlassNvFp4LinearKernel"


@pytest.mark.parametrize(
    ("line", "hardware"),
    [
        ("Intel GPU models             : GPU 0: Intel(R) Arc(TM) Pro B60 Graphics", "xpu"),
        ("GPU models and configuration :  (gfx950:sramecc+:xnack-)", "gfx950"),
    ],
)
def test_collect_env_beyond_nvidia(read, line, hardware):
    assert read(f"{line}\n").hardware == hardware


def test_a_line_that_we_cannot_predict_is_no_mismatch(kb, tmp_path):
    (tmp_path / "start.log").write_text(
        "INFO [core.py:109] Initializing a V1 LLM engine (v0.17.0) with config: model='m'\n"
        "INFO [unquantized.py:186] Using TRITON backend for Unquantized MoE\n"
    )
    text = kb("explain", "start.log", "--on", "RTX 5090").out
    assert "we can't tell what this release picks, so the log is not compared." in text
    assert "No one setting" not in text
