"""`site` replaces only files that it wrote."""

import json

import pytest

from kbtrack.output.site import output
from kbtrack.output.site.output import MANIFEST, write_files
from kbtrack.support.errors import InputError


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_it_replaces_and_removes_its_own_files_and_keeps_others(tmp_path):
    (tmp_path / "CNAME").write_text("mine")
    write_files(tmp_path, {"index.html": b"1", "same": b"=", "old/page.html": b"1"})
    done = write_files(tmp_path, {"index.html": b"2", "same": b"="})
    assert done == (["index.html"], ["old/page.html"])
    assert contents(tmp_path) == {"CNAME": "mine", "index.html": "2", "same": "="}
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize("mine", ["index.html", "notes", "index.html/inner"])
def test_a_file_in_the_way_stops_it_before_any_change(tmp_path, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    with pytest.raises(InputError, match="didn't write"):
        write_files(tmp_path, {"first": b"", "index.html": b"1", "notes/a.html": b"1"})
    assert contents(tmp_path) == {mine: "mine"}
    assert not (tmp_path / MANIFEST).exists()


def test_an_edited_page_is_neither_replaced_nor_removed(tmp_path):
    write_files(tmp_path, {"a.html": b"1"})
    (tmp_path / "a.html").write_text("mine")
    with pytest.raises(InputError, match=r"a\.html"):
        write_files(tmp_path, {"a.html": b"2"})
    write_files(tmp_path, {})
    assert contents(tmp_path) == {"a.html": "mine"}


def test_line_ends_that_git_changed_are_no_edit(tmp_path):
    write_files(tmp_path, {"a.html": b"1\n"})
    (tmp_path / "a.html").write_bytes(b"1\r\n")
    assert write_files(tmp_path, {"a.html": b"2\n"}) == (["a.html"], [])


def test_nothing_outside_the_folder_is_touched(tmp_path):
    site, outside = tmp_path / "site", tmp_path / "outside"
    write_files(outside, {"a.html": b"1"})
    digests = json.loads((outside / MANIFEST).read_text())["files"]["a.html"]
    site.mkdir()
    (site / "link").symlink_to(outside)
    names = ["../outside/a.html", str(outside / "a.html"), "link/a.html"]
    (site / MANIFEST).write_text(json.dumps({"files": dict.fromkeys(names, digests)}))
    with pytest.raises(InputError, match=r"link/a\.html"):
        write_files(site, {"link/a.html": b"2"})
    assert write_files(site, {}) == ([], [])
    assert contents(outside) == {"a.html": "1"}


def test_an_interrupted_run_can_be_repeated(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": b"1", "b": b"1"})
    write = output.write_atomically

    def interrupted(path, data):
        if path.name == "b":
            raise KeyboardInterrupt
        write(path, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output, "write_atomically", interrupted)
        write_files(tmp_path, {"a": b"2", "b": b"2"})
    write_files(tmp_path, {"a": b"3", "b": b"3"})
    assert contents(tmp_path) == {"a": "3", "b": "3"}


def test_a_damaged_list_of_files_is_reported(tmp_path):
    (tmp_path / MANIFEST).write_text("<<<<<<< HEAD")
    with pytest.raises(InputError, match="list of the site's files"):
        write_files(tmp_path, {"a": b""})
