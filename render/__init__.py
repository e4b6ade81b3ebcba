"""Meshes to depth images: loading, cameras, views, renderers and simulated scans."""
