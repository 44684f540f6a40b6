"""Residuals, evidence, verdicts and independent checks."""
