"""The paper's results on a terminal."""
