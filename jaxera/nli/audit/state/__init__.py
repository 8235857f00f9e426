"""The head's answer depends on the last state."""
