"""A training run as an encoder: its record, its networks and its weights."""
