"""Evaluating and compiling CasADi functions."""
