"""Plumbing that knows nothing of votes: checks, chunks, memory, progress and saving."""
