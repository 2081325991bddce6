"""Finds and follows every citation of one note."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from kbtrack.support.errors import SourceError
from kbtrack.wiki.citations.excerpts import excerpt_citations
from kbtrack.wiki.citations.files import FileChooser
from kbtrack.wiki.citations.flags import flag_citations
from kbtrack.wiki.citations.lines import LineCitations
from kbtrack.wiki.citations.messages import message_citations
from kbtrack.wiki.citations.model import Citation, Fragment
from kbtrack.wiki.citations.names import WrittenName, cpp_citation, name_citation, written_names
from kbtrack.wiki.citations.paths import cited_file, path_citation
from kbtrack.wiki.citations.pins import pin_citations
from kbtrack.wiki.citations.placed import names_placed, placed_citations
from kbtrack.wiki.citations.reading import NoteReading
from kbtrack.wiki.citations.spelling import WrittenPath, is_log, written_paths
from kbtrack.wiki.citations.variables import variable_citations

_COMMANDS = (
    "",
    "sh",
    "bash",
    "shell",
    "console",
    "zsh",
    "dockerfile",
    "yaml",
    "yml",
    "json",
    "toml",
)
_FOR_VLLM = re.compile(r"\bvllm serve\b|\bVLLM_\w+[=:\s]|\bvllm[./]\w")
_ABOUT_CPP = re.compile(r"(?i)\bvllm\b(?!\.).*(?:C\+\+|CUDA (?:kernel|function))|\bin `?csrc\b")
_URL = re.compile(r"\b\w++://\S+|\]\([^\s()]*|\[\[[^\[\]]*\]\]")
_COMMENT = re.compile(r"(?<!\S)#.*")


class _Scan:
    def __init__(self, reading: NoteReading) -> None:
        self._reading = reading
        self._paths = written_paths(reading.note.fragments)
        self._chooser = FileChooser(reading, self._paths)

    def _attempt(self, citations: Iterable[Citation | None]) -> Iterator[Citation]:
        """A file that can't be had stops only the citations that need it."""
        try:
            yield from filter(None, citations)
        except SourceError as error:
            self._reading.missed(error)

    def citations(self) -> Iterator[Citation]:
        reading, fragments = self._reading, self._reading.note.fragments
        yield from LineCitations(reading, self._chooser, self._paths)
        paths: dict[int, list[WrittenPath]] = {}
        for written in self._paths:
            paths.setdefault(written.fragment.start, []).append(written)
        for index, fragment in enumerate(fragments):
            if is_log(fragment):
                continue
            if fragment.language is None:
                yield from self._attempt(self._in_prose(fragment, paths.get(fragment.start, [])))
            else:
                nearby = fragments[max(index - 2, 0) : index + 2]
                named = [w.path for f in nearby for w in paths.get(f.start, ()) if not w.is_foreign]
                excerpts = list(self._attempt(excerpt_citations(reading, fragment, named)))
                yield from excerpts or self._attempt(self._in_command(fragment))

    def _settings(self, fragment: Fragment) -> Iterator[Citation | None]:
        yield from variable_citations(self._reading, fragment)
        yield from flag_citations(self._reading, fragment)
        yield from pin_citations(self._reading, fragment)

    def _in_command(self, fragment: Fragment) -> Iterator[Citation | None]:
        fragment = fragment._replace(text=_COMMENT.sub(lambda c: " " * len(c[0]), fragment.text))
        yield from self._settings(fragment)
        if fragment.language in _COMMANDS and _FOR_VLLM.search(fragment.text):
            urls = [url.span() for url in _URL.finditer(fragment.text)]
            for written in written_names(fragment, urls):
                # Other words of a script are its own.
                if written.name.startswith("vllm.") or re.match("[A-Z].*[a-z]", written.name):
                    yield name_citation(self._reading, written)

    def _in_prose(
        self, fragment: Fragment, paths: Sequence[WrittenPath]
    ) -> Iterator[Citation | None]:
        reading = self._reading
        taken = [(w.span[0], w.end) for w in paths] + [
            u.span() for u in _URL.finditer(fragment.text)
        ]
        names = list(written_names(fragment, taken))
        placed: dict[WrittenName, Citation | None] = {}
        files = []
        for written in (written for written in paths if not written.goes_on):
            inside: dict[WrittenName, Citation | None] = {}
            if cited := cited_file(reading, self._chooser, written):
                files.append(cited[1])
                inside = placed_citations(reading, written, *cited, names_placed(written, names))
            elif written.is_foreign or not written.path.endswith(".py"):
                placed |= dict.fromkeys(names_placed(written, names))  # The author's own.
            placed |= inside
            if not (written.ranges or written.following) and not any(inside.values()):
                yield path_citation(reading, self._chooser, written)
        yield from placed.values()
        is_cpp = names and _ABOUT_CPP.search(fragment.text) and not self._chooser.cites_other_code
        for name in (name for name in names if name not in placed):
            yield name_citation(reading, name) or (cpp_citation(reading, name) if is_cpp else None)
        yield from self._settings(fragment)
        yield from message_citations(reading, fragment, files)


def citations_in(reading: NoteReading) -> list[Citation]:
    return sorted(_Scan(reading).citations(), key=lambda cited: cited.start)
