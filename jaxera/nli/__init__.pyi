from .potential import energy as energy
