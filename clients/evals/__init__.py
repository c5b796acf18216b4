"""Regression tests for what a model says about the simulated lab."""
