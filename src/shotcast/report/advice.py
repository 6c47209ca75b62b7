"""What to do next, in one plain sentence or two."""

from shotcast.core.errors import count, listing
from shotcast.measuring.advice import Advice
from shotcast.measuring.paired import Paired
from shotcast.measuring.validation import Validation
from shotcast.report.wording import percent, roughly, rounded, scoring, short


def instead(result: Validation | None) -> str:
    """Where more labels will not do. Tuning takes an encoder and its examples, and is not worth a second try."""
    rest = "(compare ranks them), merge classes that it confuses, or check the disputed labels."
    if result and (result.tuning or not (result.provenance.encoder and result._embeddings.examples)):
        return f"Try another encoder {rest}"
    return f"Tune the encoder (--tune), try another {rest}"


def sentence(advice: Advice, result: Validation | None = None) -> str:
    flat = advice.tune and advice.reason != "ceiling"
    return _sentence(advice, result) + (" More labels add little now: try tuning the encoder (--tune)." if flat else "")


def goal_of(advice: Advice) -> str:
    if advice.min_recall:
        each = (f"{100 * least:g}% for {short(name)}" for name, least in advice.min_recall.items())
        return f"a recall of {listing(each)}"
    return f"{scoring(advice.figure)}{100 * (advice.target or 0):g}%"


def _sentence(advice: Advice, result: Validation | None) -> str:
    goal, more, rare = (
        goal_of(advice),
        f"{rounded(advice.more or 0):,}",
        short("" if advice.rare is None else advice.rare),
    )
    opening = goal[0].upper() + goal[1:]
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
            rows = count(advice.more or 0, "test row")
            return f"Ready to prove: {rows} more would probably prove {goal}.{_price(advice)}"
        case "best_chance":
            odds = f"a chance of about {100 * (advice.chance or 0):.0f}% to prove {goal}"
            return f"Prove it now, or add rows: the {count(advice.more or 0, 'row')} left to test on have {odds}."
        case "test_open":
            return f"A test is open: {count(advice.more or 0, 'row')} of it still to label."
        case "met":
            return f"You can stop: {goal} is guaranteed." if advice.target or advice.min_recall else "The test is done."
        case "ceiling":
            return f"{opening} is out of reach{_ceiling(advice)}. {instead(result)}"
        case "no_rows":
            cause = f"too few rows are left to test on.{_takes(advice)}"
            return f"{opening} cannot be proved on this pile: {cause} Add more rows."
        case "class_unseen":
            return f"No row has {rare} yet. Search for some, or label about {more} more."
        case "price":
            now, ahead = (roughly(each or 0) for each in (advice.price, advice.price_ahead))
            return f"Label about {more} more. At that recall, {now} of the flags for {rare} are right; then, {ahead}."


def _price(advice: Advice) -> str:
    if advice.price is None or advice.rare is None:
        return ""
    return f" At that recall, {roughly(advice.price)} of the flags for {short(advice.rare)} are right."


def _takes(advice: Advice) -> str:
    if not advice.class_rows or advice.rare is None:
        return ""
    among = f", among about {rounded(advice.test_rows):,} random rows" if advice.test_rows else ""
    return f" It takes {count(advice.class_rows, 'test row')} of {short(advice.rare)}{among}."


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
