"""From labelled rows to a Scorer: a file for each head, and the transforms."""
