"""One dense layer, in the forms that XLA runs fastest. All equal `x @ kernel + bias`."""

import jax
import jax.numpy as jnp

NARROW = 32  # layers with fewer units fill the vector units only if the examples lie along them


def dense(x: jax.Array, kernel: jax.Array, bias: jax.Array, examples_last: bool) -> jax.Array:
    """Map [example, in] to [example, out], or with `examples_last` [in, example] likewise."""
    on_cpu, units = jax.default_backend() == "cpu", 0 if examples_last else 1
    if on_cpu and len(kernel) < NARROW and len(bias) > 1:
        # As one more input, the bias gets its gradient from the product. Summing for it
        # separately takes as long as all the rest of a narrow layer.
        ones = jnp.ones_like(jax.lax.slice_in_dim(x, 0, 1, axis=units))
        x, kernel = jnp.concatenate([x, ones], units), jnp.concatenate([kernel, bias[None]])
        return kernel.T @ x if examples_last else x @ kernel
    if examples_last:
        return kernel.T @ x + bias[:, None]
    if on_cpu and len(x) < len(kernel) and len(bias) > 1:
        return small_batch_product(x, kernel) + bias[None]
    return x @ kernel + bias[None]


@jax.custom_jvp
def small_batch_product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return x @ kernel


# The usual backward pass transposes the kernel, which takes longer than the product itself.
# This one transposes the smaller batch; the barrier keeps XLA from turning it back.
small_batch_product.defjvps(
    lambda change, _, x, kernel: (kernel.T @ jax.lax.optimization_barrier(change.T)).T,
    lambda change, _, x, kernel: x @ change,
)
