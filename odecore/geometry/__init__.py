"""Lie groups, Lie algebroids and the geometry of a constraint distribution."""
