"""Citations of a file or a folder without lines, which are watched for their place."""

from __future__ import annotations

import re
from fnmatch import filter as matching

from kbtrack.code.index import CodeIndex
from kbtrack.code.paths import file_name
from kbtrack.wiki.citations.files import (
    FileChooser,
    candidates,
    is_plainly_vllms,
    nearly,
    respelt_path,
)
from kbtrack.wiki.citations.model import Citation, LedgerEntry
from kbtrack.wiki.citations.reading import NoteReading, citation, tells_of_absence
from kbtrack.wiki.citations.spelling import WrittenPath


def _is_folder(path: str) -> bool:
    return "*" in path or ("." not in file_name(path) and "Dockerfile" not in path)


def cited_file(
    reading: NoteReading, chooser: FileChooser, written: WrittenPath
) -> tuple[CodeIndex, str] | None:
    """The one file that a path means, and the revision from which it is followed."""
    if written.is_foreign or _is_folder(written.path):
        return None
    # A bare `run.py` may be anyone's.
    if not (set("/_") & set(written.path) or written.ranges or written.name or written.is_link):
        return None
    if written.revision:
        then = next(reading.at_hand(written.revision), None)
    else:
        then = reading.earliest(written.path, lambda code: candidates(code, written.path))
    if then is None or not (paths := candidates(then, written.path)) or chooser.is_authors(written):
        return None
    paths = chooser.choose(then, written, paths)
    return (then, paths[0]) if len(paths) == 1 else None


def _folder(reading: NoteReading, written: WrittenPath) -> Citation | None:
    pattern = written.path if "*" in written.path else f"{written.path.rstrip('/')}/*"

    def files(code: CodeIndex) -> list[str]:
        source = code.source if pattern.startswith("vllm/") else code.source.whole
        paths = source.search(re.split(r"[*?\[]", pattern[:-2])[0], ())
        return matching(paths, pattern) or matching(paths, f"{pattern[:-2]}.py")

    if pattern.count("/") < 2 or not pattern.startswith(("vllm/", "csrc/")) or written.revision:
        return None
    if (then := reading.earliest(written.path, files)) is None:
        return None
    fragment, span = written.fragment, written.span
    if files(reading.now):
        record = reading.record(written.path, then, "same")
        return citation("path", fragment, span, "same", f"{written.path} is there.", record=record)
    if tells_of_absence(fragment):
        return None
    succession = reading.code.succession(then, reading.now)
    heir = next(filter(None, map(succession.file, sorted(files(then))[:5])), None)
    evidence = f"{written.path} was there at {then.name}; now it is gone."
    evidence += f" Likely now {heir.path.rpartition('/')[0]}/." if heir else ""
    record = reading.record(written.path, then, "gone")
    return citation("path", fragment, span, "gone", evidence, status="review", record=record)


def _unknown_file(reading: NoteReading, written: WrittenPath) -> Citation | None:
    fragment, span, now = written.fragment, written.span, reading.now
    if not is_plainly_vllms(written) or tells_of_absence(fragment):
        return None
    if written.revision:
        if next(reading.at_hand(written.revision), None):
            return None
        evidence = (
            f"The revision {written.revision} is not at hand; give its repository with --repo."
        )
        return citation("path", fragment, span, "unavailable", evidence)
    if (
        reading.is_partial
        or candidates(now, written.path)
        or not (near := nearly(now, written.path))
    ):
        return None
    evidence = f"vLLM {now.name} has no {written.path}. Did you mean {near}?"
    return citation("path", fragment, span, "wrong", evidence)


def path_citation(
    reading: NoteReading, chooser: FileChooser, written: WrittenPath
) -> Citation | None:
    if written.is_foreign or written.head:
        return None
    if _is_folder(written.path):
        return _folder(reading, written)
    if (cited := cited_file(reading, chooser, written)) is None:
        return _unknown_file(reading, written)
    (then, path), now = cited, reading.now
    fragment, span = written.fragment, written.span
    if path in candidates(now, written.path):
        record = reading.record(written.path, then, "same")
        return citation(
            "path", fragment, span, "same", f"{path} is there.", file=path, record=record
        )
    if tells_of_absence(fragment) or written.revision:
        return None
    record = reading.record(written.path, then, "gone")
    if heir := reading.code.succession(then, now).file(path):
        new = respelt_path(then, now, written.path, path, heir.path)
        edit = fragment.start + span[0], fragment.start + span[1], new
        return citation(
            *("path", fragment, span, "moved", f"{path} of {then.name} is now {heir.path}."),
            file=heir.path,
            edits=(edit,) if new != written.path else (),
            record=record,
            record_if_mended=LedgerEntry(new, now.name),
        )
    return citation(
        *("path", fragment, span, "gone", f"{path} was there at {then.name}; now it is gone."),
        status="review",
        file=path,
        commit=reading.code.culprits(then).first(path, lambda file: True),
        record=record,
    )
