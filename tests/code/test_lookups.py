import pytest

from kbtrack.code.index import CodeIndex
from kbtrack.code.lookups import EditedFile, WatchedIndex
from tests.code.sources import Files

FILES = {
    "vllm/__init__.py": "",
    "vllm/pool.py": "def has_spare_blocks(): ...\n# frees every idle block\n",
    "vllm/bare/one.py": "CEILING = 1\n# every idle worker\n",
    "vllm/noise.py": "x = 1\n",
}
QUESTIONS = {
    "ending": lambda code: code.needed_paths.ending("pool.py"),
    "gap": lambda code: code.paths.ending("vllm/.../o...py"),
    "module": lambda code: code.is_module("vllm.pool"),
    "folder": lambda code: code.is_module("vllm.bare"),
    "no module": lambda code: code.is_module("vllm.more"),
    "homes": lambda code: code.homes("CEILING"),
    "closest": lambda code: code.closest_word("CEILINGS_X"),
    "closest module": lambda code: code.closest_word("pools"),
    "slips": lambda code: code.slips_of("has_spare_block", 1),
    "all words": lambda code: code.paths_with(["idle", "block"]),
    "most words": lambda code: code.ranked(["frees", "every", "idle", "block"]),
    "phrases": lambda code: bool(code.file_with_half("vllm/noise.py", ("idle block", "a b"))),
}
EDITS = [
    ("vllm/pool.py", None),
    ("vllm/pool.py", "def has_spare_blocks(): ...\n"),
    ("vllm/bare/one.py", None),
    ("vllm/more/pool.py", "CEILING = 2\n"),
    ("vllm/more/other.py", ""),
    ("vllm/noise.py", "CEILINGS = 1\n"),
    ("vllm/noise.py", "def has_spare_clock(): ...\n"),
    ("vllm/noise.py", "# an idle block\n"),
    ("vllm/noise.py", "# frees every worker\n"),
]


def is_touched(lookups, path, text):
    versions = FILES.get(path, "").encode(), (text or "").encode()
    file = EditedFile(path, text is None or path not in FILES, lambda: versions)
    return any(lookup.is_touched_by(file) for lookup in lookups)


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_every_edit_that_changes_an_answer_touches_its_lookup(ask):
    source, lookups = Files(FILES), set()
    before, changing = ask(WatchedIndex(source, CodeIndex(source), lookups, lookups)), []
    for path, text in EDITS:
        edited = {name: own for name, own in (FILES | {path: text}).items() if own is not None}
        changing += [(path, text)] if ask(CodeIndex(Files(edited))) != before else []
    assert changing and all(is_touched(lookups, *edit) for edit in changing)
    assert not is_touched(lookups, "vllm/noise.py", "y = 2\n")
