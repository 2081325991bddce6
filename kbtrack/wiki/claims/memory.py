"""Keeps, between runs, the answers that need the solver or the source, errors included."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from kbtrack.wiki.claims.results import Absent, Mistyped, NoValue, Undecided
from kbtrack.workspace.revision import Revision

T = TypeVar("T")
_ERRORS: dict[str, Any] = {kind.__name__: kind for kind in (Absent, Mistyped, NoValue, Undecided)}


def recall(revision: Revision, question: Sequence[object], work: Callable[[], T], kind: Any) -> T:
    """What the work gives, or the error that it raises."""

    def outcome() -> tuple[list[T], list[str | None]]:
        try:
            return [work()], []
        except Absent as error:
            return [], ["Absent", error.fact, str(error).removeprefix(error.fact), error.spelling]
        except (Mistyped, NoValue, Undecided) as error:
            return [], [type(error).__name__, str(error)]

    outcome.__module__ = work.__module__  # The cache keys a result by the code that made it.
    values, error = revision.recall(question, outcome, tuple[list[kind], list[str | None]])
    if error:
        raise _ERRORS[error[0] or ""](*error[1:])
    return values[0]
