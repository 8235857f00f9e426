"""Saved results in; figures and one HTML page out. Nothing here trains."""
