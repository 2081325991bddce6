"""The engine's settings that reach the MoE selector and are no parameter of a question."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from msgspec.structs import replace as changed

from kbtrack.selection.catalog import Scheme

_USUAL = "experts()"
"""The layer's FusedMoEConfig, in the arguments of a scheme."""


@dataclass(frozen=True)
class Ranks:
    """Fields of vLLM's FusedMoEParallelConfig."""

    dp_size: int = 1
    pcp_size: int = 1
    sp_size: int = 1
    all2all_backend: str = "allgather_reducescatter"
    enable_eplb: bool = False


def with_engine(scheme: Scheme, lora: bool, ranks: Ranks) -> Scheme:
    """The scheme's call, for a layer of such an engine."""
    if not lora and ranks == Ranks():
        return scheme
    parallel = f"replace({_USUAL}.moe_parallel_config, **{asdict(ranks)!r})"
    config = f"replace({_USUAL}, is_lora_enabled={lora}, moe_parallel_config={parallel})"
    return changed(
        scheme, positional=tuple(config if text == _USUAL else text for text in scheme.positional)
    )
