"""Pictures. Matplotlib loads on first use."""
