"""Estimating and tracking in memory, and their presets."""
