"""Reinforcement learning: Gymnasium environments, the ready-made tasks, and many of either at once."""
