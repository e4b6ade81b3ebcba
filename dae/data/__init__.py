"""Scans, model collections and the encodings that turn them into network inputs."""
