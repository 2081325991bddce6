"""The diagram's short cuts agree with its plain operations, on random conditions."""

import random

import pytest

from kbtrack.conditions.diagram import FALSE, TRUE, Diagram

SIZES = [3, 2, 2, 4, 2]


def condition(diagram, source, depth=3):
    if not depth:
        variable = source.randrange(len(SIZES))
        return diagram.cube({variable: source.randrange(1, diagram.full[variable])})
    join = source.choice([diagram.both, diagram.either])
    return join(condition(diagram, source, depth - 1), condition(diagram, source, depth - 1))


@pytest.mark.parametrize("seed", range(3))
def test_two_conditions_overlap_if_both_can_hold(seed):
    diagram, source = Diagram(SIZES), random.Random(seed)
    pairs = [(condition(diagram, source), condition(diagram, source)) for _ in range(200)]
    overlaps = [diagram.overlap(*pair) for pair in pairs]
    assert overlaps == [diagram.both(*pair) != FALSE for pair in pairs]
    assert set(overlaps) == {True, False}


@pytest.mark.parametrize("seed", range(3))
def test_without_a_bottleneck_its_leaf_is_out_of_reach(seed):
    diagram, source, leaves = Diagram(SIZES), random.Random(seed), set()
    for root in (condition(diagram, source) for _ in range(200)):
        cuts = (
            (inner, leaf)
            for inner in diagram.below(root)[1:]
            for leaf, other in ((TRUE, FALSE), (FALSE, TRUE))
            if diagram.replace(root, inner, other) == other
        )
        cut = next(cuts, None)
        assert diagram.bottleneck(root) == cut
        leaves.add(cut and cut[1])
    assert leaves == {TRUE, FALSE, None}
