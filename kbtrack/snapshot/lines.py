"""Keeps line numbers apart from the records in a file.

Most definitions move in every release. With the numbers in a section of their own, `git diff`
shows a record only when it has changed.
"""

from __future__ import annotations

from typing import Any

PLACE = "@"
"""Stands for `file`, `line` and `end_line`. It holds the file, or nothing for the parent's."""
_Placed = tuple[dict[str, Any], str]
"""A record, and its parent's file."""


def _records(value: Any, file: str, found: list[_Placed]) -> list[_Placed]:
    """Adds each object that has a place, in an order that survives a formatter's sorting."""
    if type(value) is dict:
        if PLACE in value or "line" in value:
            found.append((value, file))
        inner = value.get(PLACE) or value.get("file")
        file = inner if inner and type(inner) is str else file
        value = map(value.get, sorted(value))
    for item in value:
        if (type(item) is dict or type(item) is list) and item:
            _records(item, file, found)
    return found


def take_lines(plain: dict[str, Any]) -> dict[str, str]:
    """Remove the numbers from the records, and give them by file."""
    numbers: dict[str, list[str]] = {}
    for record, outer in _records(plain, "", []):
        if type(record.get("line")) is int and record["line"] and record.get("file", outer):
            span = [record.pop(key) for key in ("line", "end_line") if key in record]
            file = record.pop("file", outer)
            record[PLACE] = file if file != outer else ""
            numbers.setdefault(file, []).append("-".join(map(str, span)))
    return {file: " ".join(spans) for file, spans in sorted(numbers.items())}


def put_lines(plain: dict[str, Any], lines: dict[str, str]) -> None:
    """Undo `take_lines`. Raises ValueError if the numbers don't fit the records."""
    numbers = {file: spans.split()[::-1] for file, spans in lines.items()}
    for record, outer in _records(plain, "", []):
        if PLACE in record:
            file = record["file"] = record.pop(PLACE) or outer
            if not numbers.get(file):
                raise ValueError(f"too few line numbers for {file}")
            line, _, end_line = numbers[file].pop().partition("-")
            record["line"] = int(line)
            if end_line:
                record["end_line"] = int(end_line)
    if any(numbers.values()):
        raise ValueError("too many line numbers")
