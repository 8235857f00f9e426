"""What `--distributed`, `--seeds` and `--first-seed` mean, for every command that has them."""

import signal

from jaxera.errors import InputError, require_count


def join_hosts() -> None:
    """Join the other processes of a SLURM, MPI or Kubernetes job."""
    import jax

    try:
        jax.distributed.initialize()
    except ValueError as error:
        raise InputError(f"--distributed found no cluster job to join: {error}") from error
    # JAX has just taken SIGTERM over, to note it and carry on.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def seed_range(seeds: int, first_seed: int) -> range:
    require_count("--seeds", seeds)
    require_count("--first-seed", first_seed, least=0)
    return range(first_seed, first_seed + seeds)
