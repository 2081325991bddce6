"""Reading starts of vLLM from what people write. No revision is needed for this."""

import pytest

from kbtrack.code.shell.secrets import hidden
from kbtrack.code.shell.words import shown
from kbtrack.deployments import inputs
from kbtrack.deployments.checkpoints.hub import from_hub
from kbtrack.deployments.commands import starts_in_script, starts_in_yaml
from kbtrack.deployments.commands.images import release_in
from kbtrack.support.errors import InputError
from tests.deployments.checkpoints import CHECKPOINTS, write

IMAGE = "vllm/vllm-openai:v0.35.0"


def words(start):
    return " ".join(shown(word) or "''" for word in start.arguments)


@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        ("vllm serve m \\\n  -tp 2 \\\r\n  --dtype=half # why", "m -tp 2 --dtype=half"),
        ('M=a/b; vllm serve "$M" -tp ${TP:-4}', "a/b -tp 4"),
        (': "${TP:=8}"\nexec /opt/bin/vllm serve m -tp "$TP" "$@"', "m -tp 8 $@"),
        ('A=(--x "a b" ""); A+=(--y); vllm serve m "${A[@]}"', "m --x a b '' --y"),
        ('A="--x 1"\nA="$A --y"\nnohup vllm serve m $A > log 2>&1 --z &', "m --x 1 --y --z"),
        ('E=1; A=(); if [ "$E" = 1 ]; then A+=(--e); fi; vllm serve m "${A[@]}"', "m --e"),
        ('A=(--x); [ -f a ] && A+=(--y); vllm serve m "${A[@]}"', "m --x $A after line 1"),
        ('N=${N:-4}; if [ "$N" -gt 0 ]; then A=--s; else A=; fi; vllm serve m $A', "m --s"),
        ("N=2; A=; [[ $N -le 1 ]] && A=--s; vllm serve m $A", "m"),
        ('A=; if ! [ -n "$A" ]; then A=--s; fi; vllm serve m $A', "m --s"),
        ('A=; if [ ! -z "$A" ]; then A=--s; fi; vllm serve m $A', "m"),
        ("E=false; A=; if $E; then A=--s; fi; vllm serve m $A", "m"),
        (r'vllm serve m --x "${X:-{\"a\":1}}" --y', 'm --x {"a":1} --y'),
        ("T=4; case ${S:-} in off|no) T=0;; esac; vllm serve m -tp $T", "m -tp 4"),
        ("G=big; case $G in big) T=8;; *) T=1;; esac; vllm serve m -tp $T", "m -tp 8"),
        ("go() { vllm serve $1 -tp $2; }\ngo m 2", "m -tp 2"),
        ('C="vllm serve m \\\n -tp 2"; echo "$C"; eval "$C"', "m -tp 2"),
        ("vllm serve m -tp $(nvidia-smi -L | wc -l)", "m -tp $(…) of line 1"),
        ("uv run python3 -m vllm.entrypoints.openai.api_server --model m", "--model m"),
        ("bash -lc 'pip install x && vllm serve m ${L:+--lora $L}'", "m"),
        ("""vllm serve m -ac '{"backend": "X"}'""", 'm -ac {"backend": "X"}'),
        (f"sudo docker run -d --gpus all -p 80:80 --rm {IMAGE} m -tp 2", "m -tp 2"),
        (f"ID=$(podman run -it --entrypoint vllm {IMAGE} serve m)", "m"),
    ],
)
def test_a_script(tmp_path, script, arguments):
    assert [words(start) for start in starts_in_script(script, "a.sh", tmp_path, {})] == [arguments]


@pytest.mark.parametrize(
    "script",
    ["echo vllm serve m", "pkill -f 'vllm serve'", "# vllm serve m", "vllm serve --help",
     "vllm bench serve --model m", "docker run nginx --port 1",
     "if [ a = b ]; then vllm serve m; fi"],
)  # fmt: skip
def test_what_starts_nothing(tmp_path, script):
    assert starts_in_script(script, "a.sh", tmp_path, {}) == []


def test_only_exported_variables_reach_the_server(tmp_path):
    (tmp_path / "site.env").write_text("export VLLM_D=4\n")
    script = "VLLM_A=1\nexport VLLM_B=2 VLLM_X=0\nunset VLLM_X\n. site.env\n. gone.env\n"
    [start] = starts_in_script(f"{script}VLLM_C=3 env VLLM_E=5 vllm serve m", "a", tmp_path, {})
    assert start.env == {"VLLM_B": "2", "VLLM_C": "3", "VLLM_D": "4", "VLLM_E": "5"}
    assert start.unread == ("gone.env",)


def test_docker_has_its_own_variables_and_paths(tmp_path):
    script = (
        "export VLLM_A=1 VLLM_B=2\ndocker run -e VLLM_A --env=VLLM_C=3 -v $PWD/m:/models:ro "
        f"--mount type=bind,src=/data,dst=/d -v cache:/c {IMAGE} --model /models/q"
    )
    [start] = starts_in_script(script, "a", tmp_path, {})
    assert (start.env, start.image) == ({"VLLM_A": "1", "VLLM_C": "3"}, IMAGE)
    places = [start.disk.locate(path) for path in ("/models/q", "/d/x", "/c/x")]
    assert [place and str(place) for place in places] == [f"{tmp_path}/m/q", "/data/x", None]


def test_the_official_image_already_says_vllm_serve(tmp_path):
    def obstacles(image):
        return starts_in_script(f"docker run {image} vllm serve m", "a", tmp_path, {})[0].obstacles

    assert "entry point is already" in obstacles(IMAGE)[0]
    assert obstacles("rocm/vllm:latest") == ()


COMPOSE = """
x-base: &base
  image: vllm/vllm-openai:${TAG:-v0.31.0}
  environment: [VLLM_A=1, VLLM_UNSET]
services:
  proxy: {image: nginx, command: --port 80}
  chat:
    <<: *base
    volumes: ["${MODELS:-./m}:/models"]
    command: >-
      --model /models/q -tp ${TP} --hf-overrides '{"a": 1}' --dtype ${D:-${E:-half}}
  code:
    extends: chat
    environment: {VLLM_B: true}
    entrypoint: [bash, -c, 'exec vllm serve "$$@" -tp $${N:-8}', --]
    command: [a/b]
"""


def test_a_compose_file(tmp_path):
    (tmp_path / ".env").write_text("# ours\nTP=2 # two cards\nTAG='v0.35.0'\n")
    chat, code = starts_in_yaml(COMPOSE, "compose.yaml", tmp_path, {})
    assert words(chat) == '--model /models/q -tp 2 --hf-overrides {"a": 1} --dtype half'
    assert (chat.name, chat.image, chat.env) == ("chat", IMAGE, {"VLLM_A": "1"})
    assert chat.disk.locate("/models/q") == tmp_path / "m" / "q"
    assert (words(code), code.env) == ("a/b -tp 8", {"VLLM_A": "1", "VLLM_B": "true"})
    assert "-tp 4" in words(starts_in_yaml(COMPOSE, "compose.yaml", tmp_path, {"TP": "4"})[0])


MANIFEST = f"""
kind: ConfigMap
metadata: {{name: settings}}
data: {{TP: "4", vllm.yaml: "dtype: half"}}
---
kind: StatefulSet
metadata: {{name: chat}}
spec:
  template:
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {{key: nvidia.com/gpu.product, operator: In, values: [NVIDIA-L4, NVIDIA-L40S]}}
              - {{key: nvidia.com/gpu.count, operator: In, values: ["4"]}}
      volumes: [{{name: c, configMap: {{name: settings}}}}]
      containers:
      - {{name: metrics, image: exporter}}
      - name: server
        image: {IMAGE}
        args: [a/b, -tp, $(TP), --config, /etc/vllm/vllm.yaml, --port, 8000]
        volumeMounts: [{{name: c, mountPath: /etc/vllm}}]
        env:
        - {{name: TP, valueFrom: {{configMapKeyRef: {{name: settings, key: TP}}}}}}
"""


def test_a_manifest(tmp_path):
    [start] = starts_in_yaml(MANIFEST, "chat.yaml", tmp_path, {})
    assert words(start) == "a/b -tp 4 --config /etc/vllm/vllm.yaml --port 8000"
    assert (start.name, start.gpus) == ("chat", ("NVIDIA-L4", "NVIDIA-L40S"))
    assert start.disk.text("/etc/vllm/vllm.yaml") == "dtype: half"


@pytest.mark.parametrize(
    ("image", "release"),
    [
        ("vllm/vllm-openai:v0.31.0-cu129-x86_64", "0.31.0"),
        ("registry:5000/ml/vllm:0.35.0@sha256:ab", "0.35.0"),
        ("rocm/vllm:rocm7.0.0_vllm_0.24.0_2026", "0.24.0"),
        ("vllm/vllm-openai:latest", None),
        ("vllm/vllm-openai:v0.35.0rc1", None),
        ("lmcache/vllm-openai:v0.3.9", None),
        ("nvcr.io/nvidia/vllm:26.03-py3", None),
    ],
)
def test_the_release_in_a_tag(image, release):
    assert release_in(image) == release


@pytest.mark.parametrize("name", ["saved.txt", "serve"])
@pytest.mark.parametrize("text", [MANIFEST, "vllm serve m\n", "model: a/b\ndtype: half\n"])
def test_the_content_tells_a_deployment(workspace, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(inputs.read(workspace, name)) == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", "services:\n  a: [token: s3cr3t-value\n", "not valid YAML: line 3"),
        ("a.yaml", "kind: Pod\nspec: {{- s3cr3t-value }}\n  a: {{ b", "helm template"),
        ("a.yaml", "kind: Service\n", "starts no vLLM server"),
        ("a.yml", "services: {a: {image: vllm, command: --api-key 's3cr3t-value}}", "never closes"),
        ("a.sh", "export HF_TOKEN=s3cr3t-value\n", "starts no vLLM server"),
        ("a.sh", "vllm serve m --api-key s3cr3t-value", "--on GPU"),
    ],
)
def test_a_bad_deployment_names_its_cause_and_no_key(kb, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    result = kb("explain", name)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err and "s3cr3t" not in result.err


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("https://me:pw@host/m?sig=abc", "https://***@host/m?***"),
        ("{'api_key': ['abc-def'], 'port': 1}", "{'api_key': ['***'], 'port': 1}"),
        ("--hf-token abcdef --max-tokens 65536", "--hf-token *** --max-tokens 65536"),
    ],
)  # fmt: skip
def test_keys_are_hidden_in_text(text, kept):
    assert hidden(text) == kept


def test_a_model_in_the_local_cache_needs_no_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    model = tmp_path / "models--owner--model"
    (model / "snapshots").mkdir(parents=True)
    write(model / "snapshots" / "abc1", CHECKPOINTS["modelopt-fp8"])
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text("abc1")
    for name in ("owner/model", "owner/model@abc1"):
        assert list(from_hub(name, offline=True).files) == ["hf_quant_config.json"]
    with pytest.raises(InputError, match="nor is it in the Hugging Face cache"):
        from_hub("owner/model@v2", offline=True)
