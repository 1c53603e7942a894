"""Descriptions of systems and of their inputs."""
