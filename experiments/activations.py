"""The activations claim, and how far "3 units are too few" depends on two choices of ours."""

import jaxera

SEEDS = 256

print(jaxera.verify("activations", seeds=SEEDS, out="results/activations"))

runs = jaxera.sweep(
    jaxera.MLP(hidden=3),
    jaxera.Rings(),
    steps=400,
    learning_rate=0.03,
    seeds=SEEDS,
    over={"noise": [0.1, 0.2, 0.3], "init_scale": [0.1, 0.3, 1.0, 3.0]},
)
print("\nThe share of seeds that close the ring with 3 units:")
print((runs["train_accuracy"] > 0.949).mean("seed").to_pandas().round(2))
