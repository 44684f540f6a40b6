"""Synthetic anatomy and motion, for the demo and for training."""
