"""A snapshot as a file: JSON with one fact on a line, the same to the byte for the same facts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Literal

import msgspec

from kbtrack.snapshot.lines import PLACE, put_lines, take_lines
from kbtrack.snapshot.merge import merge
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.packing import Part, pack, unpack
from kbtrack.source.base import RevisionId
from kbtrack.support.errors import InputError

FORMAT = 2
HEADER_BYTES = 1024
_DEPTHS = {
    "registries": 4,
    "kernels": 3,
    "definitions": 3,
    "reads": 2,
    "vocabulary": 2,
    "tables": 2,
}
"""How many levels of a part's section are spread over lines. One, unless named here."""


class Header(msgspec.Struct, frozen=True):
    """What every format starts with."""

    format: int
    revision: RevisionId
    analyser: str
    machine_data: str


class _Number(msgspec.Struct):
    format: int


class SnapshotFile(msgspec.Struct):
    """What kbtrack knows about one revision of vLLM."""

    format: Literal[2]
    revision: RevisionId
    analyser: str
    machine_data: str
    domains: dict[str, msgspec.Raw]
    """Left as text, so that a question about one domain reads that part alone."""


class NewerFormatError(InputError):
    """Unlike a damaged snapshot, this one must not be replaced."""


@cache
def _fields(kind: type[msgspec.Struct]) -> list[tuple[str, object]]:
    return [
        (f.name, f.default if f.default_factory is msgspec.NODEFAULT else f.default_factory())
        for f in msgspec.structs.fields(kind)
    ]


def _plain(value: Any) -> Any:
    """Without the fields that have their default, so that a new field changes no file."""
    if isinstance(value, msgspec.Struct):
        fields = _fields(type(value))
        value = {name: v for name, usual in fields if (v := getattr(value, name)) != usual}
    if isinstance(value, dict):
        return {key: v if type(v) is str else _plain(v) for key, v in value.items()}
    if isinstance(value, (tuple, list)):
        return [v if type(v) is str else _plain(v) for v in value]
    return value


def _lay_out(value: Any, depth: int, indent: int) -> str:
    if not depth or not isinstance(value, dict | list) or not value:
        return msgspec.json.encode(value).decode()
    if isinstance(value, dict):
        return _object({k: _lay_out(v, depth - 1, indent + 1) for k, v in value.items()}, indent)
    if all(isinstance(item, str) for item in value):
        return _lay_out(value, 0, indent)
    lines = (" " * (indent + 1) + _lay_out(item, depth - 1, indent + 1) for item in value)
    return "[\n" + ",\n".join(lines) + f"\n{' ' * indent}]"


def _object(texts: dict[str, str], indent: int) -> str:
    pad = " " * indent
    lines = (f"{pad} {msgspec.json.encode(key).decode()}: {text}" for key, text in texts.items())
    return "{\n" + ",\n".join(lines) + f"\n{pad}}}"


def _part_text(part: Snapshot) -> str:
    plain = _plain(part.packed or pack(part))
    plain["lines"] = take_lines(plain)
    return _object({name: _lay_out(v, _DEPTHS.get(name, 1), 1) for name, v in plain.items()}, 0)


def _file(header: Header, domains: str) -> bytes:
    texts = {name: _lay_out(value, 0, 0) for name, value in _plain(header).items()}
    return (_object({**texts, "domains": domains}, 0) + "\n").encode()


def encode(snapshot: Snapshot) -> bytes:
    header = Header(FORMAT, snapshot.revision, snapshot.analyser, snapshot.machine_data)
    parts = {" ".join(part.flags): _part_text(part) for part in snapshot.parts or (snapshot,)}
    return _file(header, _object(parts, 1))


def with_revision(data: bytes, header: Header, revision: RevisionId) -> bytes | None:
    """A file under another revision's name. None unless it starts as `encode` starts one."""
    old, new = (
        _file(Header(FORMAT, named, header.analyser, header.machine_data), "\0").partition(b"\0")[0]
        for named in (header.revision, revision)
    )
    return new + data[len(old) :] if data.startswith(old) else None


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is not a readable snapshot ({error}); restore it or delete it."
        ) from None


def decode_header(data: bytes, name: str) -> Header:
    with _reading(name):
        number = msgspec.json.decode(data, type=_Number).format
        if number > FORMAT:
            raise NewerFormatError(
                f"{name} has snapshot format {number}, and this kbtrack reads up to {FORMAT}; "
                "upgrade kbtrack."
            )
        return msgspec.json.decode(data, type=Header)


def header_in(start: bytes) -> Header | None:
    """From the first lines of a file, if it has the newest format and is laid out as written."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        head = start.partition(b'"domains"')[0] + b'"domains":0}'
        if (header := msgspec.json.decode(head, type=Header)).format == FORMAT:
            return header
    return None


def _decode_part(file: SnapshotFile, text: msgspec.Raw) -> Snapshot:
    plain = msgspec.json.decode(text, type=dict[str, Any])
    put_lines(plain, msgspec.convert(plain.pop("lines"), dict[str, str]))
    return unpack(msgspec.convert(plain, Part), file.revision, file.analyser, file.machine_data)


def decode(data: bytes, name: str, domain: str | None = None) -> Snapshot:
    """With a domain, only the part that holds it, if there is one."""
    with _reading(name):
        if (header_in(data[:HEADER_BYTES]) or decode_header(data, name)).format == 1:
            from kbtrack.snapshot.format_1 import migrate

            return migrate(data)
        file = msgspec.json.decode(data, type=SnapshotFile)
        for domains, text in file.domains.items():
            if domain in domains.split():
                return _decode_part(file, text)
        return merge([_decode_part(file, text) for text in file.domains.values()])


def schema() -> dict[str, Any]:
    """The JSON schema of the newest format."""
    (file, part), kinds = msgspec.json.schema_components([SnapshotFile, Part])
    kinds["SnapshotFile"]["properties"]["domains"]["additionalProperties"] = part
    kinds["Part"]["properties"]["lines"] = msgspec.json.schema(dict[str, str])
    for kind in kinds.values():
        if "line" in kind["properties"]:
            kind["properties"][PLACE] = {"type": "string"}
            kind["required"] = [
                n for n in kind["required"] if n not in ("file", "line", "end_line")
            ]
    return dict(msgspec.json.decode(msgspec.json.encode({**file, "$defs": kinds})))
