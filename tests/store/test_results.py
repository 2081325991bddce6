import multiprocessing
import sqlite3

import pytest

from kbtrack.support import own_code, results
from kbtrack.support.results import Results, key_for


def never():
    raise AssertionError("The result was worked out again.")


def test_a_result_is_found_again_and_equals_the_first(tmp_path):
    first = Results(tmp_path).recall(("q", {2, 1}), lambda: [1, 2], tuple[int, ...])
    assert first == (1, 2) == Results(tmp_path).recall(("q", {1, 2}), never, tuple[int, ...])
    assert Results(tmp_path).recall(("other",), lambda: None, None) is None
    assert Results(tmp_path).recall(("other",), never, None) is None


@pytest.mark.parametrize("value", ["caf\udce9", 1 << 80])
def test_what_cannot_be_encoded_is_still_answered(tmp_path, value):
    assert Results(tmp_path).recall((value,), lambda: value, type(value)) == value


def test_no_damage_changes_an_answer(tmp_path):
    cache = Results(tmp_path)
    for number in range(20):
        cache.recall((number,), lambda number=number: str(number) * 9, str)
    cache.close()
    whole = cache.path.read_bytes()
    places = [at for at, byte in enumerate(whole) if byte][::7]
    damaged = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for data in [b"", b"rubbish" * 99, whole[:5000], *damaged]:
        cache.path.write_bytes(data)
        cache = Results(tmp_path)
        for number in range(20):
            assert cache.recall((number,), lambda n=number: str(n) * 9, str) == str(number) * 9
        cache.close()


def test_a_damaged_file_is_replaced(tmp_path):
    (tmp_path / results.FILE_NAME).write_text("rubbish" * 99)
    Results(tmp_path).recall((), lambda: 1, int)
    assert Results(tmp_path).recall((), never, int) == 1


def test_a_folder_that_cannot_be_made_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    cache = Results(tmp_path / "file" / "cache")
    assert cache.recall((), lambda: 1, int) == 1
    assert not cache.put(key_for(__name__, ()), 1)


def fill(folder, start):
    cache = Results(folder)
    for number in range(start, start + 100):
        cache.recall((number,), lambda number=number: number, int)


def test_processes_share_it(tmp_path):
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.starmap(fill, [(tmp_path, start) for start in (0, 50, 100)])
    cache = Results(tmp_path)
    assert [cache.recall((number,), never, int) for number in range(200)] == list(range(200))


def test_only_what_nobody_used_for_long_is_dropped(tmp_path):
    cache = Results(tmp_path)
    cache.put(key_for(__name__, ()), 1)
    ours = own_code.code_digest(__name__)
    rows = {"a": ("other", 2), "b": ("other", 9), "c": (ours, 9), "d": (ours, 99)}
    with sqlite3.connect(cache.path) as connection:
        for key, (code, age) in rows.items():
            row = key, __name__, code, results._today() - age
            connection.execute("INSERT INTO results VALUES (?, ?, ?, ?, '')", row)
    Results(tmp_path).put(key_for(__name__, ()), 1)
    assert {key for (key,) in connection.execute("SELECT key FROM results")} & {*rows} == {"a", "c"}
    connection.close()


def test_the_key_follows_imports_at_any_depth_and_no_further():
    reached = own_code.imported_by("kbtrack.snapshot.build")
    assert {"kbtrack.evaluator.stdlib", "kbtrack.selection.catalog", "msgspec"} <= reached
    assert not any(name.startswith(("kbtrack.output", "kbtrack.wiki")) for name in reached)


def test_the_key_sees_every_import_and_all_data():
    import grimp

    graph = grimp.build_graph("kbtrack", cache_dir=None)
    for module in graph.modules:
        assert graph.find_modules_directly_imported_by(module) <= own_code._scan(module)[1], module
    for path in own_code.PACKAGE.rglob("*.*"):
        is_data = path.is_file() and path.suffix not in (".py", ".pyc", ".typed")
        assert not is_data or path.suffix == ".toml" or "output" in path.parts, path
