import gzip
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbtrack.deployments.logs.contents import Log, Named, Run
from kbtrack.deployments.logs.lines import CHUNK
from kbtrack.deployments.logs.reader import MOST, read_log
from kbtrack.deployments.logs.surroundings import release_of
from tests.deployments.logs import FAILURE, MARLIN_FP4, NO_FP4, TABLE, environment, log, start

MESSAGES = start("0.31.0"), MARLIN_FP4, NO_FP4, TABLE, FAILURE
PLAIN = log(*MESSAGES)


def chunks(data, size=CHUNK):
    return (data[at : at + size] for at in range(0, len(data), size))


def facts(data, size=CHUNK):
    run = read_log(chunks(data, size)).run
    reasons = {label: found for label, (_, found) in run.failures.items()}
    return run.version, run.settings, list(run.named), reasons, [key[:2] for key in run.messages]


def test_what_a_log_says():
    version, found, named, reasons, messages = facts(PLAIN.encode())
    assert version == "0.31.0"
    assert found == {"dtype": "bfloat16", "model": "a/b", "tensor_parallel_size": "1"}
    assert named == [
        Named("NVFP4 GEMM", "MarlinNvFp4LinearKernel"),
        Named("model.layers.{0-31}.self_attn.attn", "FLASH_ATTN", 32, True, "attention"),
        Named("model.layers.{0-31}.mlp", "MarlinNvFp4LinearKernel", 128, True),
        Named("lm_head", "unquantized", 1, True),
        Named("model.layers.{0-3}.experts", "MarlinExperts", 4, True, "moe"),
    ]
    assert reasons["WNA16"] == {
        "MacheteLinearKernel": "requires capability 90, current compute capability is 70",
        "ConchLinearKernel": "no such group size",
    }
    assert [kind for kind, *_ in messages] == ["no-native-support", "attention", "moe"]


def as_records(key):
    return "".join(json.dumps({key: f"\x1b[36m{x}\n"}) + "\n" for x in PLAIN.splitlines()).encode()


FORMS = {
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "cr": PLAIN.replace("\n", "\r").encode(),
    "utf-16": PLAIN.encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-le"),
    "bad bytes": b"\xff\xfd caf\xe9\n" + PLAIN.encode(),
    "no last line end": PLAIN.rstrip().encode(),
    "copied from a web page": PLAIN.replace(" ", "\xa0").encode(),
    "no prefix": log(*MESSAGES, prefix="").encode(),
    "colour": log(*MESSAGES, prefix="\x1b[1;36m(Worker_TP0 pid=3)\x1b[0;0m ").encode(),
    "coloured name": PLAIN.replace("Marlin", "\x1b[1mMarlin\x1b[0m").encode(),
    "compose": log(*MESSAGES, prefix="vllm-1  | ").encode(),
    "kubernetes": log(*MESSAGES, prefix="2026-06-29T11:56:38.1Z stdout F ").encode(),
    "journal": log(*MESSAGES, prefix="Jun 29 11:56:38 box vllm[12]: ").encode(),
    "quoted": log(*MESSAGES, prefix="> ").encode(),
    "progress bar": log(*MESSAGES, prefix="Loading:  50% 1/2\r").encode(),
    "docker records": as_records("log"),
    "two workers": "".join(line * 2 for line in PLAIN.splitlines(True)).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_a_log_reads_the_same(form):
    assert facts(FORMS[form]) == facts(PLAIN.encode())


def test_collect_env():
    text = environment("NVIDIA GB10", "0.19.2rc1.dev21+g89 (git sha: 89)", env="VLLM_X=1")
    found = read_log([text.encode()])
    assert (list(found.gpus), found.version) == (["NVIDIA GB10"], "0.19.2rc1.dev21+g89")
    assert found.packages["flashinfer-python"] == "0.7.0"
    assert (found.env, found.nvcc) == ({"VLLM_X": "1"}, "13.0.88")


@pytest.mark.parametrize(
    ("line", "gpu"),
    [
        ("GPU models and configuration : GPU 0: NVIDIA L4", "NVIDIA L4"),
        ("GPU models and configuration : Radeon Graphics (gfx1100)", "Radeon Graphics (gfx1100)"),
        ("GPU models and configuration :  (gfx942:xnack-)", "(gfx942:xnack-)"),
        ("GPU models and configuration : Could not collect", None),
        ("|   0  NVIDIA A100-SXM4-80GB          On  |   0000 |", "NVIDIA A100-SXM4-80GB"),
        ("configs/E=8,N=512,device_name=NVIDIA_H200,dtype=fp8.json", "NVIDIA_H200"),
        ("GPU 0: has 3 GiB free", None),
    ],
)
def test_where_a_gpu_is_named(line, gpu):
    assert list(read_log([line.encode()]).gpus) == ([gpu] if gpu else [])


@pytest.mark.parametrize(
    ("version", "release", "warned"),
    [
        ("0.31.0", "0.31.0", False),
        ("0.31.0+rocm700", "0.31.0", False),
        ("0.19.2rc1.dev21+g893611813", "0.19.1", True),
        ("0.31.0rc2", "0.31.0", True),
        ("0.1.dev1234+gabc", None, False),
    ],
)
def test_the_release_of_a_version(version, release, warned):
    warnings = []
    assert release_of(Log(Run(version)), warnings.append) == release
    assert bool(warnings) == warned


def test_only_the_last_start_counts():
    text = log(start("0.30.0"), MARLIN_FP4, start("0.31.0"), "Selected SomeKernel for Layer")
    found = read_log([text.encode()])
    assert (found.version, found.earlier_runs) == ("0.31.0", 1)
    assert list(found.run.named) == [Named("Layer", "SomeKernel")]


@pytest.mark.parametrize("offset", range(-60, 10, 7))
def test_a_message_within_one_huge_line(offset):
    data = b"x" * (2 * CHUNK + offset) + f" {MARLIN_FP4} ".encode() + b"y" * 3 * CHUNK
    assert facts(data)[2] == [Named("NVFP4 GEMM", "MarlinNvFp4LinearKernel")]


@pytest.mark.parametrize("line", ["Selected A{}Kernel for Layer\n", "no line end {} "])
def test_memory_does_not_grow_with_the_log(line):
    stream = ("".join(line.format(n * 20 + i) + " " * 3000 for i in range(20)) for n in range(150))
    read_log([b""])
    tracemalloc.start()
    found = read_log(text.encode() for text in stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_500_000  # Of 9 MB.
    assert len(found.run.named) == (MOST if found.overflowed else 0)


def test_a_compressed_log(kb, tmp_path):
    data = gzip.compress(environment("NVIDIA L4", "0.31.0").encode())
    (tmp_path / "a.gz").write_bytes(data)
    assert kb("explain", "a.gz", "--format", "json").json["hardware"] == "sm89"
    (tmp_path / "a.gz").write_bytes(data[:-20])
    assert "damaged gzip" in kb("explain", "a.gz").err


PIECES = st.sampled_from([*PLAIN.split(" "), "\n", "\r", "\x1b[", '{"log": "', "GPU 0: NVIDIA "])
QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@QUICK
@given(st.integers(16, 400), st.sampled_from(["utf-8", "utf-16"]))
def test_chunk_borders_change_nothing(size, encoding):
    assert read_log(chunks(PLAIN.encode(encoding), size)) == read_log([PLAIN.encode()])


@QUICK
@given(st.lists(PIECES.map(str.encode) | st.binary(max_size=8), max_size=60))
def test_a_kernel_is_found_after_any_noise(noise):
    data = b"INFO noise " + b" ".join(noise) + b"\n" + log(MARLIN_FP4).encode()
    assert Named("NVFP4 GEMM", "MarlinNvFp4LinearKernel") in read_log([data]).run.named
