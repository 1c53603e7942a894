"""Optimal periodic locomotion in the plane."""
