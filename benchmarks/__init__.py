"""jaxera's speed and memory, beside its peers'."""
