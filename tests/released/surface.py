"""Uses every command and API function, and gives the keys and types of what comes back.

It runs under any version of kbtrack. To record a release, run this file with that release first
on the path: it writes `base/`, a knowledge base, and `surface.json` beside itself.
"""

import contextlib
import inspect
import io
import json
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from kbtrack import api
from kbtrack.cli import main

HERE = Path(__file__).parent
CLAIM = 'selects("nvfp4_w4a4", "sm75") == "PackedNvFp4LinearKernel"'
_PROBES, _SELECTORS = "vllm/utils/probes.py", "vllm/model_executor/kernels/linear/__init__.py"
_EDITS = [
    (_PROBES, "", ""),
    (_PROBES, "PACKED_FLOOR = 75", "PACKED_FLOOR = 80"),
    (_SELECTORS, "ROCM: [Emul", "ROCM: [LooseNvFp4LinearKernel, Emul"),
]
_CONFIG = """repo = "../vllm"
fleet = ["H100"]

[hardware.bench]
platform = "cuda"
capability = 87

[software.lean]
extends = "default"
remove = ["flashinfer"]

[[suppress]]
rule = "ungated"
kernel = "Emulation*"
reason = "It is the last resort."
"""
_NOTES = {
    "turing.md": f"# Turing\n\nIt gets the packed kernel.[^a]\n\n[^a]: `kb: {CLAIM}`\n",
    "floor.md": "# Floor\n\nWe read `packed_runs_here` and `PACKED_FLOOR` with care.\n",
    "lists.md": '# Lists\n\n`kb: order("nvfp4", "cuda")[0] == "FastNvFp4LinearKernel"`\n\n'
    "Our words before.\n\n<!-- kbtrack: order nvfp4 -->\n<!-- /kbtrack -->\n\n"
    "<!-- kbtrack: matrix schemes=nvfp4_w4a4 hardware=sm75,H100 -->\n<!-- /kbtrack -->\n\n"
    "Our words after. depends-on:: [[turing]]\n",
    "index-of.md": '# Index\n\n`kb: constant("PACKED_FLOOR") == 75` [[nowhere]]\n',
}
_CHECKPOINT = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "torch_dtype": "bfloat16",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 2,
    "quantization_config": {"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16},
}
_LOG = (
    "INFO Initializing a V1 LLM engine (v0.35.0) with config: model='a/b', dtype=torch.bfloat16\n"
    "INFO Using MarlinNvFp4LinearKernel for NVFP4 GEMM\n"
)


def repository(folder):
    """Three commits of a small package, with the same hashes each time. Gives their names."""
    files, stream = json.loads((HERE / "package.json").read_text()), ""
    for number, (path, old, new) in enumerate(_EDITS):
        files[path] = files[path].replace(old, new)
        when = 1_767_268_800 + 86_400 * number
        stream += f"commit refs/heads/main\ncommitter T <t@example.invalid> {when} +0000\n"
        stream += f"data 6\nStep {number}\n"
        stream += "".join(f"M 644 inline {p}\ndata {len(t)}\n{t}\n" for p, t in files.items())
    git = ["git", "-C", str(folder)]
    folder.mkdir()
    subprocess.run([*git, "init", "-q", "-b", "main", "--object-format=sha1"], check=True)
    subprocess.run([*git, "fast-import", "--quiet"], input=stream.encode(), check=True)
    hashes = subprocess.check_output([*git, "rev-list", "--reverse", "main"], text=True)
    return [name[:12] for name in hashes.split()]


def run(folder, *args):
    """The exit status and the output."""
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out:
        status = main(["-C", str(folder), *map(str, args)])
    return status, out.detach().getvalue().decode()


def write_base(base, first, second):
    base.mkdir()
    (base / "kbtrack.toml").write_text(_CONFIG)
    (base / "notes").mkdir()
    for name, text in _NOTES.items():
        (base / "notes" / name).write_text(text)
    run(base, "update", first)
    run(base, "accept", "turing", "floor", "lists", "--reason", "Read it.")
    run(base, "update", second)


def _walk(value, path, depth, types):
    if isinstance(value, dict):
        kind, inner = "dict", [(f".{k}" if depth is None else ".*", v) for k, v in value.items()]
    elif isinstance(value, list | tuple | set | frozenset):
        kind, inner = "list", [("[]", item) for item in value]
    elif value is None or isinstance(value, bool | int | float | str):
        kind, inner = type(value).__name__, []
    elif callable(value):
        kind, inner = "method", []
    else:
        is_ours = depth and type(value).__module__.startswith("kbtrack")
        names = [name for name in dir(value) if is_ours and not name.startswith("_")]
        kind, inner, depth = "object", [(f".{n}", getattr(value, n)) for n in names], depth - 1
    types[path].add(kind)
    for step, item in inner:
        _walk(item, path + step, depth, types)


def shape(value, depth=None):
    """The types at each path. With `depth`, also the attributes of that many levels of objects."""
    types = defaultdict(set)
    _walk(value, "", depth, types)
    return {path: " ".join(sorted(kinds)) for path, kinds in sorted(types.items())}


def _json(folder, commands):
    outputs = {name: run(folder, *args, "--format=json") for name, args in commands.items()}
    assert [name for name, (status, _) in outputs.items() if status == 2] == []
    return {name: shape(json.loads(text)) for name, (_, text) in outputs.items()}


def commands(base, first, second, third):
    """The base is pinned at the second commit, and ends at the third."""
    (base / "batch.jsonl").write_text('{"scheme": "nvfp4_w4a4", "hardware": "sm80", "id": 7}\n')
    select = "select", "nvfp4_w4a4", "--on"
    return _json(
        base,
        {
            "select": (*select, "bench", "--software", "lean"),
            "select refused": (*select, "xpu"),
            "select want": (*select, "sm80", "--want", "LooseNvFp4LinearKernel"),
            "select blocked": (*select, "sm80", "--want", "FastNvFp4LinearKernel"),
            "select batch": ("select", "--batch", base / "batch.jsonl"),
            "matrix": ("matrix", "--scheme", "nvfp4_w4a4", "--on", "sm80"),
            "show kernel": ("show", "PackedNvFp4LinearKernel"),
            "show registry": ("show", "nvfp4"),
            "show constant": ("show", "PACKED_FLOOR"),
            "lint": ("lint",),
            "diff": ("diff", first, third, "--all"),
            "history": ("history", CLAIM, f"{first}..{third}"),
            "history kernel": ("history", "PackedNvFp4", f"{first}..{third}"),
            "graph": ("graph", "PackedNvFp4LinearKernel"),
            "snapshot": ("snapshot",),
            "check": ("check", "--all"),
            "check patch": ("check", "--patch"),
            "update dry": ("update", third, "--dry-run"),
            "update": ("update", third),
            "accept": ("accept", "floor", "turing"),
            "site": ("site", base.parent / "site"),
            "init": ("init", base.parent / "fresh"),
        },
    ) | {"cache": {k: v for k, v in _json(base, {"": ["cache"]})[""].items() if k.count(".") < 2}}


def real_commands(folder):
    (folder / "config.json").write_text(json.dumps(_CHECKPOINT))
    (folder / "server.log").write_text(_LOG)
    return _json(
        folder,
        {
            "explain": ("explain", folder / "config.json", "--on", "A100", "--at", "0.35.0"),
            "explain log": ("explain", folder / "server.log", "--on", "A100"),
        },
    )


def results(base, first, second, third):
    workspace = api.Workspace(base, notify=lambda message: None)
    given = {
        "snapshot": workspace.snapshot(second),
        "select": api.select(workspace, api.Request("nvfp4_w4a4", "sm80"), want="LooseNvFp4"),
        "show": api.show(workspace, "PackedNvFp4LinearKernel"),
        "lint": api.lint(workspace.snapshot(), workspace.config.suppress),
        "diff": api.diff_revisions(workspace, first, third),
        "check": api.check_notes(workspace),
        "claim": api.Claims(workspace).check(CLAIM, second, first),
        "history": api.history(workspace, CLAIM, f"{first}..{third}"),
        "update": api.update(workspace, third, dry_run=True),
        "accept": api.accept_notes(workspace, ["floor"], "Read it."),
    }
    return {name: shape(value, depth=2) for name, value in given.items()}


def signatures():
    """The parameters of what programs call, each with a `=` if it has a default."""
    records = {"Diff", "Lint", "Review", "Selection", "Snapshot", "Update"}
    named = {name: getattr(api, name) for name in api.__all__ if name not in records}
    named = {n: v for n, v in named.items() if not (n.endswith("Error") or n == "Undecided")}
    named |= {f"Workspace.{n}": getattr(api.Workspace, n) for n in ("snapshot", "save_snapshot")}
    named |= {f"Claims.{n}": getattr(api.Claims, n) for n in ("check", "value")}
    return {
        name: [p.name + "=" * (p.default is not p.empty) for p in parameters]
        for name, value in named.items()
        for parameters in [inspect.signature(value).parameters.values()]
    }


def record():
    with tempfile.TemporaryDirectory() as temporary:
        top = Path(temporary)
        names = repository(top / "vllm")
        write_base(top / "base", *names[:2])
        shutil.rmtree(HERE / "base", ignore_errors=True)
        for copy in (HERE / "base", top / "copy"):
            shutil.copytree(top / "base", copy, ignore=shutil.ignore_patterns(".*"))
        surface = {
            "names": api.__all__,
            "signatures": signatures(),
            "commands": commands(top / "base", *names),
            "real_commands": real_commands(top),
            "results": results(top / "copy", *names),
        }
    (HERE / "surface.json").write_text(json.dumps(surface, indent=0) + "\n")


if __name__ == "__main__":
    record()
