from tests.source.fixtures import *  # noqa: F403
