import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kbtrack import api
from kbtrack.cli.app import COMMANDS

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_is_in_the_reference(kb, command):
    assert kb(command, "--help").out.startswith(f"usage: kbtrack {command}")
    assert f"| `{command} " in page("commands.md")


def test_every_public_name_is_documented():
    assert [name for name in api.__all__ if name not in page("api.md")] == []


@pytest.mark.real
def test_the_api_example_runs(tmp_path):
    example = re.search(r"```python\n(.*?)```", page("api.md"), re.DOTALL)[1]
    run = subprocess.run(
        [sys.executable, "-c", example], capture_output=True, text=True, check=True
    )
    first, *groups = run.stdout.splitlines()
    assert first == "MarlinNvFp4LinearKernel weight-only"
    assert groups[0].startswith("Hopper (SM90), seven moe:* schemes: Marlin → Humming")
    assert any(group.startswith("SM90, five schemes") for group in groups)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_json_is_utf8_in_any_locale(tree):
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    edited = tree(("vllm/utils/probes.py", "= 75", "= 89"))
    command = [sys.executable, "-m", "kbtrack", "diff", tree(), edited, "--format", "json"]
    output = subprocess.run(command, env=env, capture_output=True, check=True).stdout
    assert "Packed → Emulation" in output.decode()
