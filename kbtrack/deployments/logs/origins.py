"""Whose warning a log's line is: Marlin gives the same one for linear layers and MoE experts."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kbtrack.deployments.records import LoggedLayer
from kbtrack.selection.program import Program

_WORDS = "native support for"
_FOLDER = "vllm/model_executor/"


def _writers(program: Program, file: str) -> Iterator[tuple[int, str]]:
    """Each line that holds the warning in a file of that name, with its path and function."""
    for path in program.reader.source.search(_FOLDER, [_WORDS]):
        unit = program.unit_at(path) if path.endswith(f"/{file}") else None
        for function in ast.walk(unit.tree) if unit else ():
            if isinstance(function, ast.FunctionDef):
                for node in ast.walk(function):
                    if isinstance(node, ast.Constant) and _WORDS in str(node.value):
                        yield node.lineno, f"{path}:{function.name}"


def meaning(
    text: str, tag: tuple[str, int] | None, program: Program | None, layers: Sequence[LoggedLayer]
) -> str:
    """`tag` is the file and line that the logger put before the text."""
    precision = text.split()[-2].lower()
    kernels = [
        layer.kernel for layer in layers if layer.kernel and precision in layer.kernel.lower()
    ]
    marlin = next((kernel for kernel in kernels if "Marlin" in kernel), None)
    if tag and program and (writers := list(_writers(program, tag[0]))):
        # The nearest, since a development build's lines differ from the release's.
        writer = min(writers, key=lambda writer: abs(writer[0] - tag[1]))[1]
        if "moe" in writer:
            return f"It comes from the MoE path ({tag[0]}), and says nothing of the linear layers."
        return (
            f"It comes from linear layers ({tag[0]}): they run {marlin or 'Marlin'}, weight-only."
        )
    if marlin:
        return f"{marlin} gives this warning; MoE experts can give it too."
    if kernels:
        return f"It comes from the MoE path alone: the linear layers run {kernels[0]}."
    return "The log names no such linear kernel, so it may come from the MoE path alone."
