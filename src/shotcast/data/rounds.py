"""How labels were gathered."""

from dataclasses import dataclass, field

from shotcast.core.errors import whole_number


@dataclass(frozen=True)
class Rounds:
    """What a figure or a promise has to allow for where labels came in rounds."""

    look: int | None = None
    """Which look at the test rows this is, from 1, in a loop that may stop at the first good one."""
    blank_tests: int = 0
    """Test rows that were passed over with no label. They may be the hard ones, so each counts as an error."""
    looks: int | None = None
    """The most looks that there will be, if that was fixed before the first."""
    open_tests: int = 0
    """Test rows that were offered, and are still to be labelled."""
    seed: int = 0
    """That of the reserve, which the chooser never saw."""
    blank_random: int = 0
    """Random rows that were passed over. Each counts as an error too."""
    attempt: int | None = None
    """Which of a project's tries this is, from 1. Each has test rows of its own, and one look at them."""
    last: int = field(default=0, compare=False)
    """The number of the last round, whether or not it looked at test rows."""

    def __post_init__(self) -> None:
        whole_number("look", 1 if self.look is None else self.look)
        whole_number("looks", 1 if self.looks is None else self.looks)
        for name in ("blank_tests", "open_tests", "seed", "blank_random"):
            whole_number(name, getattr(self, name), least=0)

    @property
    def share(self) -> float:
        """The part of delta that this look may spend. The parts add up to one, however many looks there are."""
        if self.attempt:
            return 3 / 4 if self.attempt == 1 else 1 / (4 * self.attempt * (self.attempt - 1))
        if self.looks:
            return 1 / self.looks
        return 1 / (self.look * (self.look + 1)) if self.look else 1.0
