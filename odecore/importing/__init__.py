"""Models of sympy.physics.mechanics as systems."""
