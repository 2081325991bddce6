"""Post-processing that is followed into helpers, on a configuration class written here."""

from pathlib import Path

import pytest

from kbtrack.deployments.checkpoints.loading import LoadingSimulation
from kbtrack.deployments.checkpoints.postprocessing import Engine, post_process
from kbtrack.workspace.questions import Request, to_query

CONFIG = """
import elsewhere

class Section:
    backend = flash_attn_version = use_non_causal = indexer_kv_dtype = all2all_backend = None
    tensor_parallel_size, enforce_eager = 3, False
    def __init__(self):
        self.cache_dtype = self.moe_backend = self.linear_backend = "auto"
    def prefer(self, name):
        self.moe_backend = name

def force(config):
    elsewhere.warm_up()
    if config.cache_config.cache_dtype != "auto":
        return
    config.kernel_config.prefer("marlin")

def check(parallel_config):
    if parallel_config.enforce_eager:
        return
    if 32 % parallel_config.tensor_parallel_size:
        raise ValueError("no divisor")

class Config:
    def __init__(self):
        for name in ("model", "attention", "cache", "kernel", "parallel"):
            setattr(self, f"{name}_config", Section())
    def indirectly(self):
        force(self)
    def __post_init__(self):
        BODY
"""
LINE = CONFIG.count("\n")


@pytest.fixture
def processed(workspace, tree):
    def processed(body, unset=()):
        folder = Path(tree())
        (folder / "vllm" / "made.py").write_text(CONFIG.replace("BODY", body))
        revision = workspace.revision(str(folder))
        sim = LoadingSimulation(revision.analysis)

        def work():
            engine = Engine(sim.vm.call(sim.resolve("vllm.made.Config"), ()))
            post_process(sim, engine, unset)
            return engine

        machine = sim.machine_with(to_query(revision, Request("fp8_tensor", "H100")), {})
        with sim.leniency.turned(True):
            [path] = sim.vm.explore(machine, work)
        return path.value, [skipped.reason for skipped in sim.leniency.skipped if skipped.refuses]

    return processed


@pytest.mark.parametrize(
    ("body", "backend"),
    [
        ("force(self)", "marlin"),
        ("self.indirectly()", "marlin"),
        ("unused = force(self)", "marlin"),
        ("if not self.parallel_config.enforce_eager: force(self)", "marlin"),
        ("if self.parallel_config.enforce_eager: force(self)", "auto"),
        ("self.cache_config.cache_dtype = 'fp8'; force(self)", "auto"),
    ],
)
def test_helpers_are_followed(processed, body, backend):
    engine, _ = processed(body)
    assert (engine.setting("kernel_config", "moe_backend"), engine.unfollowed) == (backend, set())


def test_a_helper_that_may_run_leaves_its_field_unknown(processed):
    engine, _ = processed("if elsewhere.ready(): self.indirectly()")
    origin = engine.setting("kernel_config", "moe_backend").origin
    assert tuple(origin.where) == ("vllm/made.py", LINE)
    assert engine.setting("cache_config", "cache_dtype") == "auto"


def test_unknown_code_is_named_only_if_it_is_handed_the_configuration(processed):
    engine, _ = processed("elsewhere.update(self); elsewhere.warm_up()")
    assert engine.unfollowed == {f"elsewhere.update() (vllm/made.py:{LINE})"}


@pytest.mark.parametrize(("unset", "refusals"), [((), ["no divisor"]), (["enforce_eager"], [])])
def test_a_check_holds_unless_it_reads_a_flag_that_is_not_modelled(processed, unset, refusals):
    assert processed("check(self.parallel_config)", unset)[1] == refusals
