"""The live experiment: a next-token model, and the map of its words."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxera.claims.embeddings.claim import ALL_RIGHT, Embeddings
from jaxera.claims.labs import Bench, fits_a_browser
from jaxera.data.toys import Sentences
from jaxera.lesson.lab import Goal, Lab, View

CATEGORIES, KINDS = np.unique(Sentences.categories, return_inverse=True)
PROMPTS: dict[str, dict[str, Any]] = {
    "Is one number for each word enough?": {"dims": 1},
    "Do more dimensions group the words sooner?": {"dims": 16, "steps": 50},
    "What can five sentences teach?": {"sentences": 5},
    "Does a faster rate keep the groups?": {"learning_rate": 1.0},
}
_SQUARINGS = 16


def lab(claim: Embeddings, whole: bool) -> Lab | None:
    if not fits_a_browser(max(claim.sizes), 1, 3 * claim.sentences):
        return None
    bench = Bench(replace(claim, dims=tuple(claim.sizes)), whole)
    return bench.lab(
        bench.shaping("dims", "Embedding size", (1, 2, 3, 4, 8, 16), first=2),
        bench.shaping("sentences", "Sentences", (5, 20)),
        setup=claim.setup(),
        arms=lambda dims, sentences: {"main": {"hidden": dims, "sentences": sentences}},
        look=_look,
        score=lambda arms: arms["main"]["train_neighbour_rate"],
        goal=Goal(
            "give all 8 words a neighbour of their own kind",
            "Words whose nearest neighbour is of their own kind",
            {words / 8: str(words) for words in range(9)},
            above=ALL_RIGHT,
        ),
        prompts=PROMPTS,
        facts={"tokens": Sentences.tokens, "kinds": KINDS.tolist(), "names": CATEGORIES.tolist()},
    )


def _look(view: View) -> dict[str, jax.Array]:
    embeddings = view.variables["params"]["layer_0"]["kernel"]
    places, kept = upright_map(embeddings)
    cosines = Sentences.cosines(embeddings)
    logits = jnp.asarray(view.model.apply(view.variables, jnp.eye(len(embeddings))))
    return {
        "picture": places,
        "kept": kept,
        "nearest": cosines.argmax(1),
        "cosines": cosines.max(1),
        "following": jax.nn.softmax(logits),
    }


def upright_map(embeddings: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The words in the plane of two principal components, and the share of the variance it keeps.

    The plane is turned so that the animals are on the left and the fruits above, which holds it
    steady from step to step and makes the maps of different seeds comparable.
    """
    centred = embeddings - embeddings.mean(0)
    gram = centred @ centred.T
    first = _leading_component(gram)
    places = jnp.stack([first, _leading_component(gram - jnp.outer(first, first))], 1)
    animals, fruits = ((kind == KINDS) @ places for kind in (0, 1))
    across = -animals / jnp.linalg.norm(animals)
    up = jnp.stack([-across[1], across[0]])
    up = jnp.where(fruits @ up < 0, -up, up)
    return places @ jnp.stack([across, up], 1), (places**2).sum() / jnp.trace(gram)


def _leading_component(gram: jax.Array) -> jax.Array:
    """By repeated squaring, since the lanes compiler has no eigenvectors."""

    def square(_: int, power: jax.Array) -> jax.Array:
        power /= jnp.maximum(abs(power).max(), 1e-30)
        return power @ power

    power = jax.lax.fori_loop(0, _SQUARINGS, square, gram)
    direction = power[jnp.diagonal(power).argmax()]
    direction /= jnp.maximum(jnp.linalg.norm(direction), 1e-30)
    return direction * jnp.sqrt(jnp.maximum(direction @ gram @ direction, 0))
