"""Tokens and keys in people's commands and logs, which must reach no output."""

from __future__ import annotations

import re

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(?i)(?:^|[_-])(?:(?:token|keys?|pat|auth|pass|pwd)(?:[_-](?:id|\d+))?$"
    r"|secret|passw|credential|apikey)"
)
_SECRET_TEXT = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{16,}|(?:sk|nvapi|glpat)-[\w-]{12,}|gh[pousr]_\w{16,}|AKIA[A-Z0-9]{12,})"
    r"|(?<=://)[^/\s]{1,400}(?=@)|(?<=Bearer )[\w.~+/=-]+"
    r"|(?<=[\w/]\?)\w[\w.-]*=[^\s'\"]+"
)
_NAMED_VALUE = re.compile(r"""([\w-]{1,80})(['"]?(?:=|: )\[?['"]?)([^\s'",\]]+)""")
_FLAG_VALUE = re.compile(r"(--[\w-]{1,80})( +)([^\s-]\S*)")


def is_secret(name: str, value: str = HIDDEN) -> bool:
    """A switch or a small number is none, whatever it is called."""
    plain = name == "PWD" or re.fullmatch(r"(?i)\d{0,4}|true|false|none", value)
    return not plain and bool(_SECRET_NAME.search(name))


def hidden(text: str) -> str:
    """The text without what looks like a token, or is named as one."""

    def named(pair: re.Match[str]) -> str:
        return f"{pair[1]}{pair[2]}{HIDDEN}" if is_secret(pair[1], pair[3]) else pair[0]

    return _FLAG_VALUE.sub(named, _NAMED_VALUE.sub(named, _SECRET_TEXT.sub(HIDDEN, text)))
