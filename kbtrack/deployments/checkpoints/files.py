"""A checkpoint's configuration files, from a file, a folder or the Hugging Face hub."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kbtrack.support.errors import InputError
from kbtrack.support.files import decode

CONFIG = "config.json"
MODELOPT = "hf_quant_config.json"
SIDE_FILES = (MODELOPT, "quantize_config.json", "quant_config.json")
LARGEST = 64 * 2**20
_DEEPEST = 40
_MODEL_KEYS = {
    "architectures", "model_type", "hidden_size", "text_config", "quantization_config",
    "compression_config",
}  # fmt: skip
_QUANTIZATION_KEYS = {"quant_method", "quantization", "quant_algo", "bits", "w_bit"}
Json = dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    config: Json
    """config.json. Empty if only a quantization file was given."""
    files: dict[str, Json]
    """The quantization files beside it."""

    @property
    def text(self) -> Json:
        """The language model's part of the configuration."""
        inner = self.config.get("text_config") or self.config.get("llm_config")
        return {**self.config, **inner} if isinstance(inner, dict) else self.config

    @property
    def embedded(self) -> Any:
        """The quantization that config.json itself describes."""
        settings = self.config.get("quantization_config") or self.text.get("quantization_config")
        return settings or self.config.get("compression_config")

    @property
    def quantizes_activations(self) -> bool | None:
        """None unless it has groups of layers, and all say the same."""
        groups = self.embedded.get("config_groups") if isinstance(self.embedded, dict) else None
        tables = groups.values() if isinstance(groups, dict) else ()
        said = {bool(t.get("input_activations")) for t in tables if isinstance(t, dict)}
        return said.pop() if len(said) == 1 else None

    @property
    def settings(self) -> list[Any]:
        """All that describes the quantization."""
        return [self.embedded, *self.files.values()]

    def overridden(self, overrides: Json) -> Checkpoint:
        """With the settings of `--hf-overrides`, which reach into inner configurations."""
        inner = {
            key: self.config[key] | value
            for key, value in overrides.items()
            if key.endswith("text_config") and type(value) is type(self.config.get(key)) is dict
        }
        return assemble(self.name, {CONFIG: self.config | overrides | inner, **self.files})

    def algorithm_of(self, layer: str) -> str | None:
        """What a ModelOpt checkpoint of mixed precision says of one layer."""
        entry = self.embedded or self.files.get(MODELOPT, {}).get("quantization")
        for key in ("quantized_layers", layer, "quant_algo"):
            entry = entry.get(key) if isinstance(entry, dict) else None
        return entry if isinstance(entry, str) else None

    @property
    def flag(self) -> str | None:
        """The `--quantization` without which vLLM would not look at the quantization file."""
        if self.embedded or MODELOPT in self.files or not self.files:
            return None
        settings = next(iter(self.files.values()))
        if "quant_method" in settings:
            return str(settings["quant_method"]) if self.config else None
        return "awq" if settings.keys() & {"w_bit", "zero_point"} else "gptq"


def _depth_exceeds(value: Any, limit: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return limit < 0 or any(_depth_exceeds(item, limit - 1) for item in inner)


def parse_json(data: bytes, name: str) -> Json:
    if len(data) > LARGEST:
        raise InputError(f"{name} has more than {LARGEST >> 20} MB, so it is no configuration.")
    text = decode(data, name).rstrip()
    if not text:
        raise InputError(f"{name} is empty.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not JSON; run `git lfs pull`.")
    if text.lstrip().startswith("<"):
        raise InputError(f"{name} is a web page, not JSON; download the raw file.")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        unfinished = text.lstrip().startswith("{") and text.count("{") > text.count("}")
        what = "is cut off: its JSON never closes" if unfinished else "is not JSON"
        raise InputError(
            f"{name} {what} ({error.msg}: line {error.lineno}, column {error.colno})."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is nested too deeply, or holds a huge number.") from None
    if not isinstance(value, dict):
        raise InputError(f"{name} holds JSON, but not an object of settings.")
    if _depth_exceeds(value, _DEEPEST):
        raise InputError(f"{name} is nested more than {_DEEPEST} deep.")
    return value


def _read(path: Path) -> Json:
    try:
        with path.open("rb") as stream:
            return parse_json(stream.read(LARGEST + 1), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def assemble(name: str, files: Mapping[str, Json]) -> Checkpoint:
    if not files:
        raise InputError(f"{name} has no {CONFIG}, so it is not a model in Hugging Face's format.")
    side = {file: content for file, content in files.items() if file != CONFIG}
    checkpoint = Checkpoint(name, files.get(CONFIG, {}), side)
    if checkpoint.embedded and not isinstance(checkpoint.embedded, dict):
        raise InputError(f"{name}: quantization_config must be an object.")
    return checkpoint


def _role(name: str, content: Json) -> str:
    """The file that some content would be in a model's folder, whatever it is called now."""
    if content.keys() & _MODEL_KEYS:
        return CONFIG
    if not content.keys() & _QUANTIZATION_KEYS:
        raise InputError(
            f"{name} is JSON, but no model's configuration: it has no model_type, hidden_size "
            "or quantization_config."
        )
    return SIDE_FILES[1] if content.keys() & {"bits", "w_bit"} else MODELOPT


def from_data(data: bytes, name: str) -> Checkpoint:
    content = parse_json(data, name)
    return assemble(name, {_role(name, content): content})


def from_path(path: Path, name: str) -> Checkpoint:
    """A folder, or a file. One with its usual name brings the others beside it."""
    names = (CONFIG, *SIDE_FILES)
    if not path.is_dir():
        content = _read(path)
        role = _role(name, content)
        if path.name not in names:
            return assemble(name, {role: content})
    folder = path if path.is_dir() else path.parent
    return assemble(
        name, {file: _read(folder / file) for file in names if (folder / file).is_file()}
    )


def is_model_id(name: str) -> bool:
    is_file = re.search(r"\.(jsonl?|ya?ml|sh|log|txt|out|err|gz)$", name, re.IGNORECASE)
    return not is_file and bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?", name, re.ASCII))
