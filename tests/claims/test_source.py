"""`constant`, `says` and `unchanged`, on definitions that no gate uses."""

import pytest

from kbtrack.wiki.claims import constants
from tests import tiny

FILE = "vllm/serving/queue.py"
TOOLS = "vllm/serving/tools.py"
QUEUE = '''
    from vllm.logger import logger
    from vllm.platforms import current_platform
    from vllm.serving import tools

    from .tools import Base, Gauge, clip as bound

    # How many requests wait
    # at the door.
    DEPTH = 4 * 16
    LANES = {"slow": (1, 2), "fast": [None, True]}
    LANES["late"] = ()
    KINDS = frozenset({"b", "a"})
    WIDE = 2 if current_platform.is_cuda() else 1
    SEED = tools.odd.seed()


    class Queue(Base):
        """Holds requests
        until a worker is free."""

        RATIO = 0.5

        def admit(self, size, gauge: Gauge):
            from vllm.serving.tools import late

            if size > DEPTH:
                # A long request would
                # starve the short ones.
                raise ValueError(
                    f"A request of {size} tokens is "
                    "too long for the queue."
                )
            logger.info("Admitted %d tokens on %s, finally", size, "here")
            if current_platform.is_cuda():
                load = sum(g.read() for g in [gauge])
                return bound(size) + self.spare() + load + tools.pad() + late()

        async def drain(self):
            """Empties the queue."""
    '''
TOOLBOX = """
    import odd

    STEP = 8


    def clip(size):
        return min(size, _round(size))


    def _round(size):
        return size // STEP


    def pad():
        return 1


    def late():
        return 2


    def unused():
        return 3


    class Base:
        LIMIT = 9

        def __init__(self):
            self.count = 0

        def spare(self):
            return 4

        def idle(self):
            return 5


    class Gauge:
        def read(self):
            return 6


    def make():
        return Child()


    class Child(Base):
        pass
    """
EXTRA = [(FILE, "", QUEUE), (TOOLS, "", TOOLBOX), ("vllm/logger.py", "", "logger = None\n")]


@pytest.fixture(scope="module")
def rev(tmp_path_factory):
    return str(tiny.write(tmp_path_factory.mktemp("source"), *EXTRA))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DEPTH", 64),
        ("queue.DEPTH", 64),
        ("vllm.serving.queue.DEPTH", 64),
        ("LANES", {"slow": [1, 2], "fast": [None, True], "late": []}),
        ("KINDS", ["a", "b"]),
        ("RATIO", 0.5),
        ("Queue.RATIO", 0.5),
        ("Queue.LIMIT", 9),
        ("VLLM_USE_FAST", True),
        ("PlatformEnum.CUDA", "PlatformEnum.CUDA"),
    ],
)
def test_constants(claims, rev, name, value):
    assert claims.value(f'constant("{name}")', rev) == value


@pytest.mark.parametrize(("name", "why"), [("WIDE", "the machine"), ("SEED", "worked out")])
def test_a_constant_without_one_known_value(claims, rev, name, why):
    result = claims.check(f'constant("{name}") == 2', rev)
    assert result.status == "unknown"
    assert why in result.evidence


def test_lookup_gives_the_place(workspace, rev):
    found = constants.lookup(workspace.revision(rev), "STEP")
    assert found == ("vllm.serving.tools.STEP", TOOLS, 4, 8)


@pytest.mark.parametrize(
    ("symbol", "quote", "found"),
    [
        ("Queue", "Holds requests until a worker is free.", True),
        ("Queue.admit", "A long request would starve the short ones", True),
        ("admit", "tokens is too long for the queue", True),
        ("admit", "A request of {n} tokens is too long", True),
        ("admit", "A request of 900 tokens is too long", True),
        ("admit", "A request … too long", True),
        ("admit", "Admitted %d tokens on %s", True),
        ("admit", "Admitted 12 tokens on gpu0, finally", True),
        ("DEPTH", "requests wait at the door", True),
        ("Queue.drain", "Empties the queue", True),
        (FILE, "at the door", True),
        ("vllm.serving.queue", "at the door", True),
        ("_POSSIBLE_NVFP4_KERNELS", "the last resort", True),
        ("admit", "too long … A request", False),
        ("admit", "a long request would", False),
        ("admit", "Holds requests", False),
        ("admit", "size > DEPTH", False),
        ("admit", "anything", False),
        ("admit", "A request of 900 words is too long", False),
        ("LANES", "at the door", False),
    ],
)
def test_says(claims, rev, symbol, quote, found):
    assert claims.value(f'says("{symbol}", "{quote}")', rev) is found


@pytest.mark.parametrize(
    "edits",
    [
        [(FILE, "# A long request", "# A lengthy request")],
        [(FILE, "size", "length")],
        [(FILE, "Empties the queue", "Drains it")],
        [(TOOLS, "return 3", "return 30"), (TOOLS, "return 5", "return 50")],
        [(TOOLS, "def clip(size):", "def clip(size: 'int', ) -> int:")],
        [(TOOLS, "def pad():\n    return 1", "from vllm.serving.more import pad"),
         ("vllm/serving/more.py", "", "def pad():\n    return 1\n")],
        [(FILE, "gauge: Gauge", "gauge")],
    ],
)  # fmt: skip
def test_unchanged_ignores_what_cannot_matter(claims, tree, rev, edits):
    assert claims.check('unchanged("Queue.admit")', tree(*EXTRA, *edits), rev).status == "holds"


@pytest.mark.parametrize(
    ("edit", "culprit"),
    [
        ((FILE, "size > DEPTH", "size >= DEPTH"), "Queue.admit"),
        ((FILE, "too long for", "too big for"), "Queue.admit"),
        ((FILE, "4 * 16", "4 * 32"), "DEPTH"),
        ((TOOLS, "size // STEP", "size % STEP"), "_round"),
        ((TOOLS, "STEP = 8", "STEP = 16"), "STEP"),
        ((TOOLS, "return 1", "return 10"), "pad"),
        ((TOOLS, "return 2", "return 20"), "late"),
        ((TOOLS, "return 4", "return 40"), "Base.spare"),
        ((TOOLS, "return 6", "return 60"), "Gauge.read"),
        ((FILE, "clip as bound", "unused as bound"), "now reaches unused"),
        ((FILE, "RATIO = 0.5", "def spare(self): return 7"), "Queue.spare"),
        ((tiny.PLATFORMS, "is PlatformEnum.CUDA", "is PlatformEnum.XPU"), "Platform.is_cuda"),
    ],
)
def test_unchanged_follows_calls(claims, tree, rev, edit, culprit):
    result = claims.check('unchanged("vllm.serving.queue.Queue.admit")', tree(*EXTRA, edit), rev)
    assert (result.status, result.at_stamp) == ("broken", "holds")
    assert culprit in result.evidence


def test_unchanged_follows_an_inherited_constructor(claims, tree, rev):
    edited = tree(*EXTRA, (TOOLS, "self.count = 0", "self.count = 1"))
    assert "Base.__init__" in claims.check('unchanged("make")', edited, rev).evidence


def test_unchanged_at_the_edges(claims, tree, plain, rev):
    assert claims.check('unchanged("clip")', rev).status == "unknown"
    assert "did not exist" in claims.check('unchanged("clip")', rev, plain).evidence
    gone = claims.check('unchanged("clip")', plain, rev)
    assert (gone.status, gone.column, gone.at_stamp) == ("broken", None, "holds")
    damaged = tree(*EXTRA, (TOOLS, "def pad():", "def pad(:"))
    assert claims.check('unchanged("Queue.admit")', damaged, rev).status == "unknown"
    for claim in ('unchanged("tools.clip")', 'constant("STEP") == 8'):
        assert claims.check(claim, damaged, rev).status == "unknown"


def test_unchanged_beyond_its_limit(claims, tree, rev, monkeypatch, tmp_path):
    monkeypatch.setattr("kbtrack.wiki.claims.limits.DEFINITIONS", 3)
    monkeypatch.setattr(claims._workspace.sources, "cache", tmp_path)
    far = tree(*EXTRA, (TOOLS, "STEP = 8", "STEP = 16"))
    assert claims.check('unchanged("Queue.admit")', far, rev).status == "unknown"
    near = tree(*EXTRA, (FILE, "size > DEPTH", "size >= DEPTH"))
    assert claims.check('unchanged("Queue.admit")', near, rev).status == "broken"


def test_cycles_of_imports_and_bases_end(claims, tree, rev):
    first = "from vllm.q import *\nclass A(B):\n  def f(self): return g() + self.h\n"
    second = "from vllm.p import *\nfrom vllm.p import A\nclass B(A): pass\n"
    files = [("vllm/p.py", "", first), ("vllm/q.py", "", second)]
    before, after = tree(*files), tree(*files, (tiny.HELPERS, "", "# More.\n"))
    assert claims.check('unchanged("vllm.p.A.f")', after, before).status == "holds"
