"""Running a scheme over time, and reading the result."""
