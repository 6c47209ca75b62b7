"""The advice for a pile that is labelled in rounds of sheets."""

from dataclasses import replace

from shotcast.data.split import Split
from shotcast.data.split.reserve import Reserve
from shotcast.measuring.advice import Advice, Standing, advise
from shotcast.measuring.figures import Measured
from shotcast.measuring.growth import Growth


def advice_on_rounds(
    split: Split,
    reserve: Reserve,
    measured: Measured | None,
    test: Measured | None,
    growth: Growth | None,
    target: float | None,
    delta: float,
) -> Advice:
    """As a project would give it, but that each further round is one more look at the same test rows."""
    rounds, tested = split.data.rounds, len(split.test)
    now = Standing(
        target=target,
        delta=delta * replace(rounds, look=(rounds.look or 0) + 1).share,
        labels=len(split.fitted),
        open_rows=len(reserve.open_to_the_chooser(split.test)[0]),
        reserve=len(reserve.queue()) + tested,
        random_share=1 / 4,
        figure=split.data.task.figure,
    )
    if rounds.open_tests:
        return now.advice("testing", "test_open", more=rounds.open_tests)
    # Test rows in hand stay in the test, so where they know more than the random rows, they have the last word.
    by_test = test and measured and test.rows > measured.rows
    advice = advise(test, None, now) if by_test else advise(measured, growth, now)
    if advice.kind != "ready" or advice.more is None:
        return advice
    return replace(advice, more=max(advice.more - tested, min(50, now.reserve - tested)))
