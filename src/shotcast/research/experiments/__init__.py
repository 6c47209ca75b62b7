"""Sweeps of training runs, and the paper's experiments as sweeps."""
