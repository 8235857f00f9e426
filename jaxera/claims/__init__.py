"""The built-in claims. Each is a dataclass whose fields are its settings."""

from jaxera.claims.activations import Activations
from jaxera.claims.claim import Claim
from jaxera.claims.depth import Depth
from jaxera.claims.embeddings import Embeddings
from jaxera.claims.generalisation import Generalisation

__all__ = ["SMALL_CLAIMS", "Activations", "Depth", "Embeddings", "Generalisation"]

SMALL_CLAIMS: dict[str, type[Claim]] = {
    claim.name: claim for claim in (Activations, Depth, Embeddings, Generalisation)
}
