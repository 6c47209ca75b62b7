"""The classifier that was validated, to use. It can embed what it is given."""
