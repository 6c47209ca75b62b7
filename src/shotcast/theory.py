"""The paper's bounds term by term, and guarantees that are not vacuous. docs/theory.md maps them to the paper."""

from shotcast.research.theory.certificates import certify
from shotcast.research.theory.complexity import measure_network
from shotcast.research.theory.generalization import equation55, lemma1, lemma2, theorem6
from shotcast.research.theory.ladders import ladder
from shotcast.research.theory.lemmas import lemma3, lemma4, lemma5
from shotcast.research.theory.networks import Network
from shotcast.research.theory.pairs import Pairwise, pairwise, soft_margin_loss
from shotcast.research.theory.results import Bound, Certificate, Ladder, Rung
from shotcast.research.theory.tails import classes_needed

__all__ = [
    "Bound",
    "Certificate",
    "Ladder",
    "Network",
    "Pairwise",
    "Rung",
    "certify",
    "classes_needed",
    "equation55",
    "ladder",
    "lemma1",
    "lemma2",
    "lemma3",
    "lemma4",
    "lemma5",
    "measure_network",
    "pairwise",
    "soft_margin_loss",
    "theorem6",
]
