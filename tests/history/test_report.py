from kbtrack.drift.history.follow import History, ValueChange
from kbtrack.output.report.history import history_blocks
from kbtrack.support.document import to_text


def test_a_long_list_is_told_by_what_moved():
    change = ValueChange(
        revision="2.0.0",
        date=None,
        subject=None,
        before={"cuda": list("ABCDE")},
        after={"cuda": list("DABCF")},
        before_status="known",
        after_status="known",
        reason=None,
    )
    history = History(
        expression="nvfp4",
        over="releases",
        old="1.0.0",
        new="2.0.0",
        revisions=1,
        initial=change.before,
        initial_status="known",
        changes=[change],
    )
    assert [line.strip() for line in to_text(history_blocks(history), 100).splitlines()[2:5]] == [
        "cuda: D moved from index 3 to 0",
        "cuda: E left index 4",
        "cuda: F joined at index 4",
    ]
