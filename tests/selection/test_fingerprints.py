import tomllib

import pytest

from tests.fingerprints import TABLE, with_revision
from tests.tiny import LOADER


def test_new_routing_code_is_added_once(workspace, tree):
    revision, before = workspace.revision(tree()), TABLE.read_text()
    after = with_revision(before, revision)
    assert len(tomllib.loads(after)["quark"]) == len(tomllib.loads(before)["quark"]) + 1
    assert with_revision(after, revision) == after


def test_a_caller_without_a_route_stops_it(workspace, tree):
    with pytest.raises(SystemExit, match="QuarkOther"):
        with_revision("", workspace.revision(tree((LOADER, "QuarkNVFP4", "QuarkOther"))))
