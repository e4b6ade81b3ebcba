"""The published autoencoders, which read small depth images."""
