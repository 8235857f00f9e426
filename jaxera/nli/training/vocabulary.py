"""Training holds only the embeddings of the words in its data.

The others get no gradient, yet AdamW would sweep over them at each step, and they can be half
of all the weights in a small BERT.
"""

from dataclasses import replace

import numpy as np

from jaxera.nli.encoder.tokens import Tokens
from jaxera.nli.types import Params

ROUND = 4096  # so that similar data shares a compilation


class Vocabulary:
    def __init__(self, params: Params, tokens: Tokens) -> None:
        self.table = table_of(params)
        unused = np.bincount(tokens.ids, minlength=len(self.table)) == 0
        count = int((~unused).sum())
        self.kept = np.argsort(unused, kind="stable")[: count + -count % ROUND]
        self.tokens = replace(tokens, ids=(np.cumsum(~unused, dtype=np.int32) - 1)[tokens.ids])

    def narrow(self, params: Params) -> Params:
        return _with_table(params, table_of(params)[..., self.kept, :])

    def widen(self, params: Params) -> Params:
        trained = table_of(params)  # of one model, or of several along a first axis
        table = np.broadcast_to(self.table, trained.shape[:-2] + self.table.shape).copy()
        table[..., self.kept, :] = trained
        return _with_table(params, table)


def table_of(params: Params) -> np.ndarray:
    return np.asarray(params["encoder"]["words"]["embedding"])


def _with_table(params: Params, table: np.ndarray) -> Params:
    return params | {"encoder": params["encoder"] | {"words": {"embedding": table}}}
