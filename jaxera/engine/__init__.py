"""Trains many members at once, and saves them as it goes."""
