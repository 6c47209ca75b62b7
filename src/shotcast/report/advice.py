"""What to do next, in one plain sentence or two."""

from shotcast.core.errors import count
from shotcast.measuring.advice import Advice
from shotcast.measuring.paired import Paired
from shotcast.measuring.validation import Validation
from shotcast.report.wording import percent, roughly, rounded, scoring


def instead(result: Validation | None) -> str:
    """Where more labels will not do. Tuning takes an encoder and its examples, and is not worth a second try."""
    rest = "(compare ranks them), merge classes that it confuses, or check the disputed labels."
    if result and (result.tuning or not (result.provenance.encoder and result._embeddings.examples)):
        return f"Try another encoder {rest}"
    return f"Tune the encoder (--tune), try another {rest}"


def sentence(advice: Advice, result: Validation | None = None) -> str:
    goal, more = f"{100 * (advice.target or 0):g}%", f"{rounded(advice.more or 0):,}"
    match advice.reason:
        case "too_early":
            return f"Label about {more} more: it is too early to tell." if advice.more else "Add rows, and label them."
        case "no_target":
            return "Go on while labels add to it. Set a target to be told when to stop."
        case "short":
            return f"Label about {more} more{_range(advice)}. About {_test(advice)} should then prove {goal}."
        case "unsure":
            return f"Label about {more} more. It is not yet clear whether {goal} can be proved."
        case "failed_try":
            return f"The last test did not prove {goal}. It now learns from that test's rows. Label about {more} more."
        case "likely":
            return f"Ready to prove: {count(advice.more or 0, 'test row')} more would probably prove {goal}."
        case "best_chance":
            odds = f"a chance of about {100 * (advice.chance or 0):.0f}% to prove {goal}"
            return f"Prove it now, or add rows: the {count(advice.more or 0, 'row')} left to test on have {odds}."
        case "test_open":
            return f"A test is open: {count(advice.more or 0, 'row')} of it still to label."
        case "met":
            return f"You can stop: the target of {goal} is guaranteed." if advice.target else "The test is done."
        case "ceiling":
            return f"{goal} is out of reach{_ceiling(advice)}. {instead(result)}"
        case "no_rows":
            return f"{goal} cannot be proved on this pile: too few rows are left to test on. Add more rows."


def _range(advice: Advice) -> str:
    if advice.low is None or advice.low == advice.more == advice.high:
        return ""
    top = "the whole pile" if advice.high is None else f"{rounded(advice.high):,}"
    return f" (from {rounded(advice.low):,} to {top})"


def _test(advice: Advice) -> str:
    return count(rounded(advice.test_rows or 0), "test row")


def _ceiling(advice: Advice) -> str:
    found = advice.ceiling
    return f": with {count(found.rows, 'label')}, expect {roughly(found.accuracy)}" if found else ""


def verdict(found: Paired, figure: str) -> str:
    """Which of two classifiers is the better."""
    low, high = (f"{100 * end:+.1f}" for end in (found.interval.low, found.interval.high))
    figures = (
        f"{scoring(figure)}{percent(found.first_accuracy)} against {percent(found.second_accuracy)} "
        f"on {count(found.rows, 'row')}, a gap of {100 * found.difference:+.1f} points (95% interval {low} to {high})"
    )
    if found.better is None:
        return f"These rows cannot tell {found.first} from {found.second}: {figures}."
    return (
        f"Against {found.second}, {found.first} is {'better' if found.better == found.first else 'worse'}: {figures}."
    )
