import pytest

from kbtrack.workspace.workspace import Workspace

_SHARED = []


@pytest.fixture
def release(_surroundings):
    """vLLM 0.35.0, analysed once for all the tests that ask it."""
    _SHARED.extend([] if _SHARED else [Workspace(notify=lambda message: None)])
    return _SHARED[0].revision("0.35.0")
