"""From data and options to a trained model in a folder."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxera.errors import InputError, require_number
from jaxera.nli import checkpoints
from jaxera.nli.data.pairs import Pairs, digest_pairs, sample_pairs
from jaxera.nli.data.seen import held_out, pair_hashes
from jaxera.nli.data.sources import Assignments, read_splits
from jaxera.nli.encoder.packing import row_width
from jaxera.nli.encoder.tokens import Tokens
from jaxera.nli.evaluation import as_model
from jaxera.nli.model import Model, pretrained
from jaxera.nli.presets import chosen, suited_defaults
from jaxera.nli.settings import SNLI, Preset, Settings
from jaxera.nli.training.batches import Batches
from jaxera.nli.training.loop import Trainer
from jaxera.nli.training.vocabulary import Vocabulary
from jaxera.progress import say
from jaxera.storage import hosts, reproduction
from jaxera.storage.checkpoints import SAVE_SECONDS
from jaxera.storage.machine import on_cpu

WHOLE = 0.999  # the share of training sequences that the rows must be wide enough for


def train(
    data: str | Path | Mapping[str, Pairs] = SNLI,
    out: str | Path | None = None,
    *,
    preset: Preset | None = None,
    start_from: Model | str | Path | None = None,
    labels: Assignments = (),
    splits: Assignments = (),
    save_every: float = SAVE_SECONDS,
    after_epoch: Callable[[Model], None] | None = None,
    progress: bool = True,
    trainer: Callable[..., Trainer] = Trainer,
    **options: Any,
) -> Model:
    """Train the NLI model. Under `jax.distributed`, every host makes the same call.

    Args:
        data: A hub name, with any config after a colon; a folder of splits; or one file.
        out: The model's folder. The same call goes on from its last checkpoint.
        preset: "authors" is their recipe, "authors-tiny" that recipe scaled to BERT-tiny, and
            "joint" their retraining of `start_from`. "minilm-cross" is for accuracy on a CPU.
        start_from: A model, or its folder, to train further.
        labels: What the cells of the label column mean, as in `{0: "entailment", 1: "neutral"}`.
        splits: Which splits to use, as in `{"train": "train_r1+train_r2"}`.
        save_every: Seconds between checkpoints. One is also saved after each epoch.
        after_epoch: Is given the model after each validation, before that epoch's checkpoint.
        progress: Whether to show a bar and each epoch's scores.
        trainer: Makes the loop. `jaxera nli map` passes one that steps several models together.
        options: Fields of `Settings`, such as `encoder`, `update` or `epochs`.

    Returns:
        The model, with the weights of the last step.
    """
    require_number("save_every", save_every)
    start = None if start_from is None else as_model(start_from)
    choices = chosen(preset, options, start.settings if start else None)
    parts = data if isinstance(data, Mapping) else read_splits(data, labels, splits)
    if not all(len(parts.get(name, ())) for name in ("train", "validation")):
        raise InputError("training needs pairs in both 'train' and 'validation'")
    asked = Settings(**choices)
    pairs, validation = sample_pairs(parts["train"], asked), parts["validation"]
    model = start or pretrained(**choices)
    defaults = suited_defaults(asked, model.config.hidden_size, len(pairs), on_cpu())
    settings = Settings(**defaults | choices | model.settings.pick("encoder"))
    model = replace(model, settings=settings, seen=np.union1d(model.seen, pair_hashes(pairs)))
    identity = asdict(settings) | {
        "data": digest_pairs(pairs, validation),
        "starting_weights": model.fingerprint(["encoder", "classifier"] if start else ["encoder"]),
    }
    folder = Path(out) if out is not None and hosts.leads() else None
    validation = held_out(validation, model.seen, "the validation split")
    vocabulary = Vocabulary(model.params, _training_tokens(model, pairs))
    run = trainer(
        model,
        vocabulary,
        pairs.names,
        validation,
        folder,
        save_every,
        progress and hosts.leads(),
        after_epoch,
    )
    if run.progress:
        say(_plan(model, pairs, vocabulary.tokens, parts["train"].skipped + validation.skipped))
    with hosts.lead_folder(folder, checkpoints.KIND, identity):
        with hosts.together(repr(identity)):
            if folder:
                run.open()
                name = "pairs" if isinstance(data, Mapping) else reproduction.shareable(str(data))
                source = {"name": name, "digest": identity["data"]}
                reproduction.record(folder, [source], [settings.seed])
        run.share()
        run.finish(Batches(vocabulary.tokens, pairs.labels, settings.batch_size, settings.seed))
        with hosts.together():  # the leader has saved
            return run.model


def _training_tokens(model: Model, pairs: Pairs) -> Tokens:
    """Training has one shape, so without `max_tokens` the rare outlier does not set its width."""
    if model.settings.max_tokens:
        return model.tokenise(pairs)
    spread = pairs.take(np.arange(0, len(pairs), 1 + len(pairs) // 20_000))
    tokens = model.tokenise(spread)
    width = int(row_width(np.quantile(tokens.lengths, WHOLE, method="higher")))
    if len(spread) == len(pairs) and tokens.lengths.max() <= width:
        return tokens
    return model.tokenise(pairs, min(width, model.max_tokens))


def _plan(model: Model, pairs: Pairs, tokens: Tokens, skipped: int) -> str:
    settings = model.settings
    cut = f" to {tokens.lengths.max()} tokens" if tokens.truncated else ""
    return (
        f"Training {settings.encoder} with update '{settings.update}' on {len(pairs):,} pairs "
        f"(epochs: {settings.epochs}, {jax.default_backend()} devices: {jax.device_count()})\n"
        f"Rows skipped for no gold label: {skipped:,}. Texts truncated{cut}: {tokens.truncated:,}."
    )
