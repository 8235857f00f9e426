"""Test claims about neural networks on thousands of seeds at once."""

import lazy_loader

# The public names are in __init__.pyi. Each loads on first use, so --help does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
