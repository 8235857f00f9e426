"""Natural language inference as descent on an energy, after Chetan Patil's Livnium."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
