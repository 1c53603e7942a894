"""Optimal control and feedback."""
