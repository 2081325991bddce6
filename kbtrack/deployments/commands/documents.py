"""YAML and environment files as people write them. No error quotes them: they may hold keys."""

from __future__ import annotations

import re
import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from kbtrack.support.errors import InputError

_ASSIGNMENT = re.compile(
    r"""(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*"""
    r"""(?:"([^"]*)"|'([^']*)'|(.*?))(?:[ \t]+#.*|[ \t\r]*)$"""
)


def yaml_documents(text: str, name: str) -> list[Any]:
    text = re.sub(r"(?m)\t+(?=\r?$)", "", text)  # YAML allows them, and this parser does not.
    reader = YAML()
    reader.allow_duplicate_keys = True
    try:
        with warnings.catch_warnings(action="ignore"):
            return [document for document in reader.load_all(text) if document is not None]
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        if "{{" in text:
            raise InputError(f"{name} is a template; render it, as with `helm template`.") from None
        mark = getattr(error, "problem_mark", None)
        place = f": line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"{name} is not valid YAML{place}.") from None


def table(value: Any) -> dict[Any, Any]:
    return dict(value.items()) if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    """A list, also where one value stands for it."""
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def scalar(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None or isinstance(value, dict | list) else str(value)


def env_file(text: str) -> dict[str, str]:
    return {name: "".join(values) for name, *values in _ASSIGNMENT.findall(text)}
