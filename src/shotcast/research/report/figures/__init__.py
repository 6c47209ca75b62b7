"""Matplotlib figures of episodes, geometry, bounds and training."""
