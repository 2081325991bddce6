"""A claim over time: the changes of its value, and the commit that broke it."""

from __future__ import annotations

import re
from functools import partial

from kbtrack.drift.history import History, commit_that_broke, follow
from kbtrack.drift.history.values import Value, named_value
from kbtrack.support.errors import InputError
from kbtrack.wiki.claims import Undecided
from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.claims.results import NoValue
from kbtrack.workspace.workspace import Workspace


def _value(expression: str, workspace: Workspace, rev: str, stamp: str) -> Value:
    if re.fullmatch(r"(\w+:)?\w+", expression):
        return named_value(workspace.revision(rev), expression)
    try:
        return Value("known", Claims(workspace).value(expression, rev, stamp))
    except Undecided as error:
        return Value("unknown", reason=str(error))
    except NoValue as error:
        return Value("absent", reason=str(error))
    except InputError as error:
        if rev not in str(error):  # What only this revision lacks is reported with its name.
            raise
        return Value("absent", reason=str(error))


def history(workspace: Workspace, expression: str, span: str, commits: bool = False) -> History:
    """Each change of a claim expression, a kernel or a registry in `OLD..NEW`.

    Between two releases it goes over releases, unless `commits` is set.
    """
    expression = expression.strip().strip("`").removeprefix("kb:").strip()
    return follow(workspace, expression, partial(_value, expression), span, commits)


def breaking_commit(workspace: Workspace, expression: str, stamp: str, rev: str) -> str | None:
    """The full hash of the commit since the stamp that broke a claim, if that can be told."""

    def is_broken(fork: Workspace, at: str, since: str) -> bool:
        return Claims(fork).check(expression, at, since).status == "broken"

    return commit_that_broke(workspace, expression, is_broken, stamp, rev)
