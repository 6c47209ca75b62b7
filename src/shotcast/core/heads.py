"""Where the first release kept `Head`. Pickled classifiers still look for it here."""

from shotcast.learning.heads import Head

__all__ = ["Head"]
