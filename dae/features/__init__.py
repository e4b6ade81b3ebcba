"""The hand-made features of PNN and its baselines: ScSPM for scans, LD-SIFT words for meshes."""
