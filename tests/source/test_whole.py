"""The files that analysis doesn't need."""

import zipfile

import pytest

from kbtrack.source.pack import pack_path
from kbtrack.support.errors import SourceError
from tests import tiny
from tests.source.helpers import TINY, Run
from tests.source.servers import tar

pytestmark = pytest.mark.usefixtures("cache")
CMAKE = ("CMakeLists.txt", "", "project(demo)\n")
MORE = [CMAKE, ("docs/logo.png", "", "PNG\0data"), ("manifest.json", "", "{}")]
LATE = "csrc/c3x/scaled_mm_c3x_sm90.cu"


def assert_whole(source):
    assert set(source.paths()) == set(TINY)
    assert set(source.whole.paths()) == {*TINY, *(path for path, _, _ in MORE)}
    read = [source.whole.read(path) for path in (*(path for path, _, _ in MORE), tiny.ENVS, "no")]
    assert read == [b"project(demo)\n", b"\0", b"{}", TINY[tiny.ENVS], None]


def test_a_release_fetches_them_once_and_only_when_one_is_read(index):
    index.publish("1.0.0", *MORE)
    assert "CMakeLists.txt" in Run().source("1.0.0").whole.paths()
    with pytest.raises(SourceError, match="run once without --offline"):
        Run(offline=True).source("1.0.0").whole.read("CMakeLists.txt")
    assert index.downloads == 1
    assert_whole(Run().source("1.0.0"))
    assert_whole(Run(offline=True).source("1.0.0"))
    assert index.downloads == 2


def test_a_pack_from_before_is_completed_and_serves_meanwhile(index, cache):
    index.publish("1.0.0", CMAKE, (LATE, "", "int x;\n"))
    path = pack_path(cache, Run().source("1.0.0").revision.digest)
    with zipfile.ZipFile(path, "w") as old:
        old.writestr("manifest.json", '{"vllm/envs.py": "0"}')
        old.writestr(tiny.ENVS, "old")
    assert Run(offline=True).source("1.0.0").read(tiny.ENVS) == b"old"
    assert Run().source("1.0.0").read(LATE) == b"int x;\n"
    assert Run(offline=True).source("1.0.0").read(LATE) == b"int x;\n"


@pytest.mark.parametrize("is_archive", [True, False])
def test_a_local_source_keeps_its_name_and_is_copied_whole(tree, tmp_path, is_archive):
    def written(*edits):
        if not is_archive:
            return tree(*edits)
        (path := tmp_path / f"{len(edits)}.tar.gz").write_bytes(tar(tiny.files(*edits)))
        return str(path)

    late = Run().source(written((LATE, "", "int x;\n")))
    source = (run := Run()).source(written(*MORE))
    assert source.revision == late.revision
    assert source.edition != late.edition
    assert_whole(source)
    run.sources.keep(source)
    assert_whole(Run().source(source.revision.name))


def test_a_remote_gives_them_on_demand_whatever_the_default_hash(upstream, monkeypatch, fetches):
    upstream.tiny("Add more", *MORE)
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    source = Run().source("main")
    fetches()
    assert "CMakeLists.txt" in source.whole.paths()
    assert fetches() == 0
    source.whole.prefetch([path for path, _, _ in MORE])
    assert_whole(source)
    assert fetches() == 1
