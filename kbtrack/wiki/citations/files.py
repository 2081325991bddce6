"""Which of vLLM's files a written path means, if any."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from kbtrack.code.files import CodeFile
from kbtrack.code.index import CodeIndex
from kbtrack.code.paths import file_name, has_gap
from kbtrack.support.errors import SourceError
from kbtrack.wiki.citations.reading import NoteReading
from kbtrack.wiki.citations.spelling import WrittenPath

_IN_ANY_PROJECT = re.compile(
    r"[^/]*\.(?:md|toml|cfg|json|ya?ml|sh|txt|in)|setup\.py|Dockerfile|(?:docker|docs|examples|tests|tools"
    r"|benchmarks)/(?:Dockerfile|README\.md|CMakeLists\.txt|conftest\.py|utils\.py)|\.github/.*"
)
_VLLM = re.compile(r"(?i)\b(?:vllm(?![./-]\w)|upstream)\b")
_IDENTIFIER = re.compile(r"\b(?:\w+_\w+|[A-Z]\w*[a-z][A-Z]\w*|[A-Z]{2,}[a-z]\w+)\b(?![./]\w)")
_NEAR = 150
"""Characters around a citation in which names say what it is about."""
_COMMON_NAME = 25
"""So many files are called `utils.py` that one elsewhere in the note tells nothing."""
_MOST_SLIPS = 2


def clone_prefix(code: CodeIndex, written: str) -> str:
    """What stands before vLLM's own path: `~/git/vllm/`, or `…/site-packages/`."""
    if written[0] in "/~$." or written.startswith("vllm/"):
        for cut in (match.end() for match in re.finditer(r"^\./|vllm/|site-packages/", written)):
            if written not in code.paths and written[cut:] in code.paths:
                return written[:cut]
    return ""


def candidates(code: CodeIndex, written: str) -> list[str]:
    """Raises `SourceError` if that takes a list of files which can't be had."""
    if written in code.needed_paths:
        return [written]
    try:
        return code.paths.ending(written.removeprefix(clone_prefix(code, written)))
    except SourceError:
        if needed := code.needed_paths.ending(written):
            return needed
        raise


def is_plainly_vllms(written: WrittenPath) -> bool:
    """A port to another language may have a `vllm/` of its own, but no Python in it."""
    in_package = written.path.startswith("vllm/") and written.path.endswith(".py")
    return written.is_link or in_package


def nearly(code: CodeIndex, written: str) -> str | None:
    """The file that a slip of a letter or of a folder stands for."""
    from rapidfuzz import fuzz, process
    from rapidfuzz.distance import OSA

    namesakes = code.needed_paths.ending(file_name(written))
    best = process.extractOne(written, namesakes, scorer=fuzz.ratio, score_cutoff=75)
    paths = sorted(code.source.paths())
    best = best or process.extractOne(written, paths, scorer=OSA.distance, score_cutoff=_MOST_SLIPS)
    return best[0] if best and not has_gap(written) else None


def names_beside(written: WrittenPath, reach: int = _NEAR) -> set[str]:
    text = written.fragment.text
    before = text[max(0, written.span[0] - reach) : written.span[0]]
    return set(_IDENTIFIER.findall(f"{before} {text[written.span[1] : written.end + reach]}"))


def respelt_path(old: CodeIndex, new: CodeIndex, written: str, was: str, now: str) -> str:
    """Another file's path, as short or as long as the author wrote the old one."""
    prefix = clone_prefix(old, written)
    if was == now or candidates(new, written) == [now]:
        return written
    if written == prefix + was:
        return prefix + now
    parts = now.split("/")
    ends = ("/".join(parts[-n:]) for n in range(written.count("/") + 1, len(parts)))
    return next((end for end in ends if candidates(new, end) == [now]), now)


class FileChooser:
    """Uses the rest of a note to tell files of one name apart, and vLLM's from the author's."""

    def __init__(self, reading: NoteReading, paths: Sequence[WrittenPath]) -> None:
        self._reading, self._paths = reading, paths
        self._chosen: dict[tuple[object, ...], list[str]] = {}

    @cached_property
    def cites_other_code(self) -> bool:
        code = next(self._reading.at_hand(self._reading.note.since), self._reading.now)
        source_files = (w for w in self._paths if w.ranges and not w.path.endswith((".md", ".py")))
        return any(w.is_foreign or not candidates(code, w.path) for w in source_files)

    def is_authors(self, written: WrittenPath) -> bool:
        """For a path that vLLM has: whether the author may as well mean a file of their own."""
        if written.is_link or written.revision or written.path.startswith(("vllm/", "/", "~")):
            return False
        exists = len(written.path) < 200 and self._reading.author_has(written.path)
        if not exists and not _IN_ANY_PROJECT.fullmatch(written.path):
            return False
        before = written.fragment.text[max(0, written.span[0] - 30) : written.span[0]]
        if _VLLM.search(before):
            return False
        return exists or not written.ranges or self.cites_other_code

    def choose(self, code: CodeIndex, written: WrittenPath, paths: list[str]) -> list[str]:
        """One path, or those that remain as likely as each other."""
        # Only the package's files are read for this, if it has any: others may cost a download.
        paths = [path for path in paths if path.startswith("vllm/")] or paths
        if len(paths) < 2:
            return paths
        if (key := (id(written), *paths, code.name)) not in self._chosen:
            self._chosen[key] = self._likeliest(code, written, paths)
        return self._chosen[key]

    def _likeliest(self, code: CodeIndex, written: WrittenPath, paths: list[str]) -> list[str]:
        name = written.fragment.text[slice(*written.name)] if written.name else None
        ranges = [*written.ranges, *written.following]
        tests: list[Callable[[CodeFile], int]] = [
            lambda file: sum((r.first <= file.length) + (r.last <= file.length) for r in ranges),
            lambda file: bool(name and file.named(name)),
            lambda file: self._names_in_lines(written, file),
            lambda file: self._folder_beside(written, file.path),
            lambda file: self._closeness(written, paths, file.path),
            lambda file: self._names_in_file(written, file),
            lambda file: self._neighbours(written, file.path),
        ]
        files = list(filter(None, map(code.file, paths)))
        for test in tests:
            if len(files) > 1:
                scores = list(map(test, files))
                files = [f for f, score in zip(files, scores, strict=True) if score == max(scores)]
        return [file.path for file in files]

    @staticmethod
    def _names_in_lines(written: WrittenPath, file: CodeFile) -> int:
        cited = (file.lines(r.first - 2, r.last + 2) for r in written.ranges)
        text = "\n".join(line for lines in cited for line in lines)
        return sum(name in text for name in names_beside(written))

    @staticmethod
    def _names_in_file(written: WrittenPath, file: CodeFile) -> int:
        held = sum(name in file.text for name in names_beside(written))
        return held if held > 1 else 0

    @staticmethod
    def _folder_beside(written: WrittenPath, path: str) -> int:
        """As in "the completion `serving.py`"."""
        word = re.search(r"(?<![\w/.])(\w{3,}) `?$", written.fragment.text[: written.span[0]][-40:])
        folder = path.split("/")[-2:][0]
        return (word[1].lower() == folder) + (word[1].lower() in folder.split("_")) if word else 0

    def _neighbours(self, written: WrittenPath, path: str) -> int:
        """Whether the paragraph cites another file of its folder."""
        paragraph = (w for w in self._paths if w.fragment.paragraph == written.fragment.paragraph)
        folders = {w.path.rpartition("/")[0] for w in paragraph if w.path.count("/") > 1}
        return any(f"/{path.rpartition('/')[0]}".endswith(f"/{folder}") for folder in folders)

    def _closeness(self, written: WrittenPath, rivals: list[str], path: str) -> int:
        """How near the note gives a fuller path that can only be this one."""
        start = written.fragment.start + written.span[0]
        distances = (
            abs(other.fragment.start + other.span[0] - start)
            for other in self._by_name[file_name(written.path)]
            if [rival for rival in rivals if f"/{rival}".endswith(f"/{other.path}")] == [path]
            if len(rivals) <= _COMMON_NAME or other.fragment.paragraph == written.fragment.paragraph
        )
        return max(((1 << 40) - distance for distance in distances), default=0)

    @cached_property
    def _by_name(self) -> dict[str, list[WrittenPath]]:
        by_name: dict[str, list[WrittenPath]] = {}
        for written in self._paths:
            fuller = by_name.setdefault(file_name(written.path), [])
            fuller += [written] if "/" in written.path and not written.goes_on else []
        return by_name
