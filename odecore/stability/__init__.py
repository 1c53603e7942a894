"""Steady motions and their eigenvalues."""
