"""Cohorts, the subjects made of them, and the two training stages."""
