"""Pictures, movies and plots of results."""
