"""The three next steps that the thesis names and leaves undone."""
