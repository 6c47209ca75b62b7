"""Where the first release kept `Transform`. Pickled classifiers still look for it here."""

from shotcast.learning.transforms import Transform

__all__ = ["Transform"]
