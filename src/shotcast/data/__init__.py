"""Rows, their labels, and which of them may see which."""
