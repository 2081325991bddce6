"""Where the package index is named, and indexes that are folders."""

import hashlib

import pytest

from kbtrack.source.settings import index_setting
from kbtrack.support.errors import SourceError
from tests import tiny
from tests.source.helpers import TINY, Run, contents
from tests.source.servers import tar

pytestmark = pytest.mark.usefixtures("cache")
PIP, UV = "config/pip/pip.conf", "config/uv/uv.toml"
NAMED = "http://named.invalid/simple"
OTHER = "http://other.invalid/simple"


@pytest.fixture
def configure(monkeypatch, tmp_path, index):
    for name in ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "UV_NO_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))

    def write(files):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)

    return write


@pytest.mark.parametrize(
    "files",
    [
        {PIP: f"[global]\nindex-url = {NAMED}\nextra-index-url = {OTHER}\n"},
        {PIP: f"[global]\nindex-url = {OTHER}\n[install]\nindex_url = {NAMED}\n"},
        {".pip/pip.conf": f"[global]\nindex-url: {NAMED}\n", UV: f'index-url = "{OTHER}"'},
    ],
)
def test_pips_files(configure, tmp_path, files):
    configure(files)
    assert index_setting(tmp_path).url == NAMED


@pytest.mark.parametrize(
    "files",
    [
        {UV: f'[[index]]\nurl = "{OTHER}"\n[[index]]\nurl = "{NAMED}"\ndefault = true\n'},
        {"uv.toml": f'[pip]\nindex-url = "{NAMED}"', UV: f'index-url = "{OTHER}"'},
        {"pyproject.toml": f'[tool.uv]\nindex-url = "{NAMED}"'},
    ],
)
def test_uvs_files(configure, monkeypatch, tmp_path, files):
    configure(files)
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    assert index_setting(tmp_path / "inner").url == NAMED


def test_a_configured_index_is_used_and_the_environment_wins(configure, monkeypatch, index):
    index.publish("1.0.0")
    configure({PIP: f"[global]\nindex-url = {index.url}\n"})
    assert contents(Run().source("1.0.0")) == TINY
    index.publish("1.1.0")
    configure({PIP: f"[global]\nindex-url = {index.url}/nothing\n"})
    with pytest.raises(SourceError, match=r"check .*pip\.conf"):
        Run().source("1.1.0")
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"company={index.url}")
    assert Run().source("1.1.0").revision.name == "1.1.0"


def test_a_damaged_file_is_named_but_not_quoted(configure, tmp_path):
    configure({PIP: "index-url = http://me:hunter2@named.invalid/\n"})
    with pytest.raises(SourceError, match=r"pip\.conf is not a valid") as error:
        index_setting(tmp_path)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("as_url", [True, False])
def test_an_index_in_a_folder(monkeypatch, tmp_path, as_url):
    folder, data = tmp_path / "my index", tar(tiny.files())
    (folder / "vllm").mkdir(parents=True)
    (folder / "vllm-1.0.0.tar.gz").write_bytes(data)
    link = f"../vllm-1.0.0.tar.gz#sha256={hashlib.sha256(data).hexdigest()}"
    (folder / "vllm/index.html").write_text(f'<a href="{link}">vllm-1.0.0.tar.gz</a>')
    monkeypatch.setenv("PIP_INDEX_URL", folder.as_uri() if as_url else str(folder))
    assert contents(Run().source("latest")) == TINY


def test_a_remote_index_cannot_name_a_local_file(index, tmp_path):
    archive = tmp_path / "vllm-1.0.0.tar.gz"
    archive.write_bytes(data := tar(tiny.files()))
    index.publish("1.0.0", data=data, url=archive.as_uri())
    with pytest.raises(SourceError, match="Cannot download"):
        Run().source("1.0.0")


def test_latest_says_when_a_newer_release_has_only_wheels(index):
    index.publish("1.0.0")
    for version in ("1.1.0", "1.2.0rc1"):
        index.publish(version, filename=f"vllm-{version}-py3-none-any.whl")
    run = Run()
    assert run.sources.latest() == "1.0.0"
    assert "only wheels of 1.1.0" in run.said[0]
