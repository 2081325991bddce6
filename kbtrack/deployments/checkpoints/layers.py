"""A model's linear layers under the names that its checkpoint gives them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.deployments.checkpoints.linears import Linear, fused, linears_of
from kbtrack.deployments.checkpoints.sizes import Sizes
from kbtrack.support.words import count, listing

_OTHER_TOWERS = re.compile(r"vis|audio|mtp|encoder|[*\\]|^re:")
_BY_WEIGHT_FILES = re.compile(r"(?i)(?:auto[_-])?(?:awq|gptq)(?:_marlin)?")
_STEM_IN_PATTERN = re.compile(r"(?:re|[+-]):.*(?:language_model|backbone|model\\?\.layers)")
_LOOKS_LINEAR = re.compile(r"proj|\b(?:fc\d?|dense\w*|w[\dqkvo]\w*)$")


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from strings_in(item)


class Architecture:
    def __init__(self, checkpoint: Checkpoint, tp: int) -> None:
        self._checkpoint = checkpoint
        self.sizes = Sizes(checkpoint)
        linears, self._unknown_mixers = linears_of(self.sizes, tp)
        self.fused = fused(self.sizes.model_type)
        self._named = list(strings_in(checkpoint.settings))
        # With these methods the weight files decide on that layer, and vLLM may not shard it.
        by_files = checkpoint.flag or any(map(_BY_WEIGHT_FILES.fullmatch, self._named))
        self._left_out = [x.name for x in linears if by_files and x.name.endswith("in_proj_ba")]
        self.linears = [linear for linear in linears if linear.name not in self._left_out]
        self.prefix = self._prefix()
        self.stem: str | None = None
        """The same in vLLM's names, once the model's constructor has shown it."""

    def _prefix(self) -> str:
        """What stands before a block's number, as the checkpoint's own lists of layers spell it."""
        matches = (re.match(r"(.{1,80}?\blayers)\.\d", name) for name in self._named)
        stems = Counter(one[1] for one in matches if one and not _OTHER_TOWERS.search(one[1]))
        nested = "text_config" in self._checkpoint.config
        usual = "model.language_model.layers" if nested else "model.layers"
        return stems.most_common(1)[0][0] if stems else usual

    @property
    def renamed_entries(self) -> list[str]:
        """Entries that match or not depending on how vLLM renames this model's layers."""
        wrapped = "text_config" in self._checkpoint.config
        if self.stem or not (
            wrapped or self.prefix != "model.layers" or self.sizes.model_type == "nemotron_h"
        ):
            return []
        patterns = [
            name
            for name in self._named
            if _STEM_IN_PATTERN.match(name) and not re.search("vis|audio|mtp|lm_head|embed", name)
        ]
        return patterns + [n for n in self._named if wrapped and n.startswith("model.layers.")]

    def path(self, linear: Linear, block: int) -> str:
        return f"{self.stem or self.prefix}.{block}.{linear.name}"

    def names(self, linear: Linear) -> list[str]:
        """Within a block: the layer's own name, and those of its parts."""
        parent, _, last = linear.name.rpartition(".")
        return [f"{parent}.{name}" for name in (last, *self.fused.get(last, ()))]

    def _strangers(self) -> list[str]:
        """Linear layers that the checkpoint names, and that we did not derive."""
        known = {name for linear in self.linears for name in self.names(linear)}
        inside = re.compile(rf"{re.escape(self.prefix)}\.(\d{{1,4}})\.([\w.]{{1,80}})")
        matches = filter(None, map(inside.fullmatch, self._named))
        names = {one[2] for one in matches if int(one[1]) < len(self.sizes.blocks)} - known
        return sorted(n for n in names if _LOOKS_LINEAR.search(n) and ".experts." not in n)

    @property
    def not_covered(self) -> list[str]:
        texts = []
        if blocks := len(self._unknown_mixers):
            texts.append(
                f"The linear layers in the attention or other mixer of {count(blocks, 'block')}."
            )
        if self._left_out:
            texts.append(f"{listing(self._left_out)}, which only the weight files can tell of.")
        if strangers := self._strangers():
            texts.append(f"Other layers that the checkpoint names: {listing(strangers, 6)}.")
        if self._checkpoint.config.keys() & {"vision_config", "audio_config"}:
            texts.append("The vision and audio encoders.")
        return [*texts, "The embeddings and lm_head."]
