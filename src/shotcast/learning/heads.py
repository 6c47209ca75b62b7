"""The list of heads. A new head is one file with a `Rule`, and one line here."""

import math
from dataclasses import dataclass
from numbers import Real

from shotcast.core.errors import InputError, listing, one_of
from shotcast.learning import auto, cosine, logistic, ncc, ridge
from shotcast.learning.rule import Rule

RULES = [
    ncc.RULE,
    cosine.RULE,
    ridge.RULE,
    logistic.RULE,
    auto.RULE,
]
HEADS = tuple(rule.name for rule in RULES if rule.fit_batch)
"""Those that have learning curves by shots, and that `head="all"` means."""


@dataclass(frozen=True)
class Head:
    """A head with its penalty. Wherever `head=` is taken, a bare name means that head with its default penalty.

    - "ncc": the nearest class centre.
    - "cosine": the class centre at the smallest angle.
    - "ridge": least squares on one-hot labels with no intercept, and the penalty alpha * sqrt(labelled rows).
    - "logistic": multinomial, with scikit-learn's 1 / C = alpha * (the labelled rows' total variance), so that the
      features' scale does not matter.
    - "auto": a kernel and a discriminant, tuned and mixed on left-out rows.
    """

    name: str
    alpha: float | None = None

    def __post_init__(self) -> None:
        one_of("head", self.name, (rule.name for rule in RULES))
        if self.alpha is None:
            object.__setattr__(self, "alpha", self.rule.alpha)
        elif self.rule.alpha is None:
            others = " or ".join(rule.name for rule in RULES if rule.alpha)
            raise InputError(f"The {self.name} head has no penalty. Leave alpha out, or use {others}.")
        elif not isinstance(self.alpha, Real) or not 0 < self.alpha < math.inf:
            raise InputError(f"alpha must be a positive number, not {self.alpha!r}.")

    @property
    def rule(self) -> Rule:
        return next(rule for rule in RULES if rule.name == self.name)

    def __str__(self) -> str:
        return self.name if self.alpha == self.rule.alpha else f"{self.name} (alpha {self.alpha:g})"


NCC = Head(ncc.RULE.name)
"""The head of the paper's theory."""
AUTO = Head(auto.RULE.name)


def as_head(head: str | Head) -> Head:
    return head if isinstance(head, Head) else Head(head)


def check_has_curve(head: Head) -> None:
    if head.name not in HEADS:
        raise InputError(
            f"The {head} head has no learning curve by shots. Use one of {listing(HEADS)}, "
            "or forecast it in total rows with validate."
        )
