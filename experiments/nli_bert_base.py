"""BERT-base on SNLI, reading the sentences separately and as a cross-encoder. It needs a GPU.

    python experiments/nli_bert_base.py --data stanfordnlp/snli

The encoder's learning rate is chosen on validation, and only the chosen model sees the test set.
A stopped script goes on where it was. `python -m benchmarks.nli` gives the speed figures.
"""

from pathlib import Path

import tyro

from jaxera import nli


def main(
    data: str = "stanfordnlp/snli",
    encoder: str = "google-bert/bert-base-uncased",
    rates: tuple[float, ...] = (3e-5, 6e-5, 1e-4),
    epochs: int = 3,
    out: Path = Path("results/nli-bert-base"),
) -> None:
    for encoding in ("separate", "cross"):
        validation = {}
        for rate in rates:
            folder = out / f"{encoding}-{rate:g}"
            history = nli.train(
                data,
                folder,
                encoder=encoder,
                encoding=encoding,
                epochs=epochs,
                encoder_learning_rate=rate,
            ).history
            validation[folder] = history["epochs"][-1]["validation"]["accuracy"]
        best = max(validation, key=validation.__getitem__)
        test = nli.evaluate(best, data, "test")
        print(
            f"{best.name}, trained on {history['train_pairs']:,} pairs: "
            f"validation {validation[best]:.1%}, test {test['accuracy']:.1%}, "
            f"neutral recall {test['recall']['neutral']:.1%}"
        )


if __name__ == "__main__":
    tyro.cli(main)
