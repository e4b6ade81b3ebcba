"""PNN and its baselines, and the hand-made features that they read."""
