"""One member's loss and metrics on every split."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxera.data.scales import PARTS
from jaxera.engine.member import (
    Member,
    Recipe,
    State,
    instantiate,
    length,
    losses_of,
    stream,
    take,
)
from jaxera.engine.minibatches import draw_rows
from jaxera.engine.planning.describe import is_built_in

TILE = 256  # rows scored at a time, so that memory does not grow with the split
SMALL_TILE = 32  # for splits that would leave most of that empty
CURVE_ROWS = 2048  # on the way, larger splits are scored on a sample of this size

type Scores = dict[str, jax.Array]


@partial(jax.jit, static_argnums=0)
def evaluate(
    recipe: Recipe, shared: dict[str, Any], member: Member, state: State, final: jax.Array
) -> tuple[Scores, jax.Array]:
    """Return scores such as `test_accuracy`, and whether the losses and weights are all finite.

    The scores of a split in `recipe.aligned` also come in parts, such as `parts/test_accuracy`.
    """
    model, data, _ = instantiate(recipe, shared, member.varying)

    @jax.jit  # traced once for all the splits
    def score(batch: Any) -> Scores:
        # XLA merges the forward passes of the loss and the metrics, unless it has first moved
        # their work on the weights out of the loop over tiles.
        variables, batch = jax.lax.optimization_barrier((state.variables, batch))
        losses, _ = losses_of(recipe, model, data, variables, batch, None)
        metrics = (recipe.metrics or data.metrics)(model, variables, batch, None)
        return {name: jnp.asarray(x, float) for name, x in {"loss": losses, **metrics}.items()}

    scores: Scores = {}
    size = _tile_size(recipe, member)
    for name, split in member.splits.items():
        count = member.varying.train_rows if name == "train" else length(split)
        score_rows = partial(lambda split, rows: score(take(data, split, rows)), split)
        shapes = jax.eval_shape(score_rows, jnp.arange(size))
        if all(shape.shape[:1] == (size,) for shape in shapes.values()):
            sample_key = stream(member, "curves") if length(split) > CURVE_ROWS else None
            totals, scored = _tiled_totals(score_rows, list(shapes), count, size, final, sample_key)
            means = {metric: total.sum() / scored for metric, total in totals.items()}
            for metric, total in totals.items() if name in recipe.aligned else ():
                parts = _in_parts(total, scored, length(split), recipe.aligned[name])
                # A sample has other rows for each seed.
                scores[f"parts/{name}_{metric}"] = jnp.where(scored < count, jnp.nan, parts)
        else:  # a score of the whole batch, such as an AUC, is no average of the tiles' scores
            means = {metric: x.mean() for metric, x in score(data.batch(*split)).items()}
        scores |= {f"{name}_{metric}": mean for metric, mean in means.items()}
    watched = [scores[f"{name}_loss"] for name in member.splits] + jax.tree.leaves(state.variables)
    return scores, jnp.isfinite(jnp.concatenate([x.ravel() for x in watched])).all()


def _tile_size(recipe: Recipe, member: Member) -> int:
    """One for all the splits, so that they share their code.

    A user's score is known to be per example by its length, which a small size would often match.
    """
    if recipe.aligned or recipe.loss or recipe.metrics or not is_built_in(type(recipe.data)):
        return TILE
    lengths = list(map(length, member.splits.values()))
    small, usual = (sum(n + -n % size for n in lengths) for size in (SMALL_TILE, TILE))
    return SMALL_TILE if 3 * small <= 2 * usual else TILE


def _tiled_totals(
    score_rows: Callable[[jax.Array], Scores],
    names: list[str],
    count: Any,
    size: int,
    final: jax.Array,
    sample_key: jax.Array | None,
) -> tuple[Scores, Any]:
    """Each score's sum at each place of a tile, and how many rows were scored."""
    scored = (
        count if sample_key is None else jnp.where(final, count, jnp.minimum(count, CURVE_ROWS))
    )
    if sample_key is not None:  # outside the loop, which for the final score may be long
        keys = jax.vmap(partial(jax.random.fold_in, sample_key))(jnp.arange(CURVE_ROWS // size))
        samples = jax.vmap(lambda key: draw_rows(key, size, count))(keys)

    def add_tile(tile: jax.Array, totals: Scores) -> Scores:
        rows = slots = tile * size + jnp.arange(size)
        if sample_key is not None:
            sample = jax.lax.dynamic_index_in_dim(samples, tile, keepdims=False)
            rows = jnp.where(scored < count, sample, slots)
        return {
            name: totals[name] + jnp.where(slots < scored, x.reshape(size, -1).mean(1), 0)
            for name, x in score_rows(rows).items()
        }

    zeros = dict.fromkeys(names, jnp.zeros(size))
    return jax.lax.fori_loop(0, -(-scored // size), add_tile, zeros), scored


def _in_parts(totals: jax.Array, scored: Any, rows: int, independent: int) -> jax.Array:
    """How far each part of the rows pulls the mean. Their squares add up to the mean's variance.

    A part takes short runs of rows from all over the split, so that neither sorted nor alternating
    labels fill it with one class. Rows of one group are taken to score alike, which is the worst.
    """
    counts = scored // TILE + (jnp.arange(TILE) < scored % TILE)
    pulls = (totals - counts * totals.sum() / scored) / scored
    run = max(size for size in (1, 2, 4, 8) if size == 1 or size * PARTS <= rows)
    return pulls.reshape(-1, PARTS, run).sum((0, 2)) * (rows / independent) ** 0.5
