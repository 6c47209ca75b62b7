"""Which rows may see which. Nothing outside this package reads roles or groups to decide that."""

from shotcast.data.split.sides import Split, split_of, with_test_rows

__all__ = ["Split", "split_of", "with_test_rows"]
