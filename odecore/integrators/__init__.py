"""One-step schemes, each stated as the equations of a step."""
