"""Sweeps of training runs, and the paper's experiments as sweeps."""

from shotcast.research.experiments.stored import Reproduction, Sweep, read_reproduction, read_sweep

__all__ = ["Reproduction", "Sweep", "read_reproduction", "read_sweep"]
