"""Plumbing that every layer shares: errors, storage, the cache, threads and progress."""
