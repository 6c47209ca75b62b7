"""HTTP: the labelling app, and a classifier's service."""
