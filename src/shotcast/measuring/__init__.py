"""One classifier: its left-out rows, its promises, and whether traffic has changed."""
