import numpy as np
import pytest

from jaxera.nli.audit.design import Design
from jaxera.nli.audit.evidence import AUDITED, Evidence
from jaxera.nli.audit.fixed_point.claim import relative_spread
from jaxera.nli.audit.run import CLAIMS
from jaxera.nli.audit.scope import AuditScope
from jaxera.nli.audit.subject import DIVERGED
from jaxera.nli.audit.summary import summarise
from jaxera.nli.data.pairs import Pairs
from jaxera.nli.settings import Settings

LABELS = np.arange(3000) % 3


def scoring(**accuracies):
    """Evidence of models that are right on about so many of each label's pairs."""
    random, scores = np.random.default_rng(0), {}
    for model, accuracy in accuracies.items():
        right = random.random((8, len(LABELS))) < np.resize(accuracy, len(LABELS))
        scores[model.replace("_", "-")] = {"trained": np.where(right, LABELS, (LABELS + 1) % 3)}
    return Evidence(scores, LABELS, np.arange(len(LABELS)) // 3)


def verdict(name, **accuracies):
    return next(CLAIMS[name]().checks(scoring(**accuracies))).verdict


def test_intervals_cover_the_truth_when_seeds_share_clustered_test_pairs():
    random, groups, covered = np.random.default_rng(0), np.arange(300) // 5, []
    for _ in range(400):
        values = random.normal(size=60)[groups] + random.normal(0, 0.1, (6, 1))
        _, low, high = Evidence({}, groups, groups).interval(values)
        covered.append(low < 0 < high)
    assert 0.92 < np.mean(covered) < 0.99


def test_lone_pairs_have_the_usual_variance_of_a_mean():
    values = np.random.default_rng(0).normal(size=(1, 50))
    evidence = Evidence({}, np.zeros(50), np.arange(50))
    assert evidence.shared_variance(values) == pytest.approx(values.var(ddof=1) / 50)


def test_the_error_of_a_ratio_of_variances_matches_the_bootstrap():
    random = np.random.default_rng(0)
    first = random.gamma(2, size=500)
    later = 0.3 * first + 0.1 * random.gamma(1, size=500)
    scores = {AUDITED: {"spread": np.stack([first, later], axis=-1)[None]}}
    evidence = Evidence(scores, np.zeros(500), np.arange(500))
    draws = random.integers(500, size=(2000, 500))
    resampled = (later[draws].mean(1) / first[draws].mean(1)).var()
    assert evidence.shared_variance(relative_spread(evidence, 1)) == pytest.approx(resampled, 0.15)


def test_alignment_reads_only_neutral_recall():
    rest = {"learned": 0.7, "joint_control": 0.7}
    assert verdict("alignment", joint=[0.5, 0.8, 0.5], **rest) == "holds"
    assert verdict("alignment", joint=[0.9, 0.6, 0.9], **rest) == "fails"


def test_relation_allows_a_gain_but_not_a_loss():
    assert verdict("relation", learned=0.8, projection=0.7) == "holds"
    assert verdict("relation", learned=0.7, projection=0.8) == "fails"


def test_the_encoder_must_outweigh_each_rule_in_either_direction():
    assert verdict("encoder", learned=0.7, words=0.6, energy=0.7, none=0.72) == "holds"
    assert verdict("encoder", learned=0.7, words=0.6, energy=0.7, none=0.9) == "fails"


def test_a_diverged_seed_keeps_a_claim_from_holding():
    evidence = scoring(learned=0.8, projection=0.7)
    evidence["learned"]["trained"][0] = DIVERGED
    check = next(CLAIMS["relation"]().checks(evidence))
    assert (check.verdict, check.diverged) == ("undecided", 1)


def test_a_seed_at_chance_counts_against_a_claim_whichever_side_it_is_on():
    for model in ("learned", "projection"):
        evidence = scoring(learned=0.8, projection=0.7)
        evidence[model]["trained"][0] = 0
        check = next(CLAIMS["relation"]().checks(evidence))
        assert (check.verdict, check.diverged) == ("undecided", 1)


def test_always_naming_the_commonest_label_is_chance():
    labels = np.r_[np.zeros(80, int), np.arange(20) % 2 + 1]
    guesses = {"trained": np.stack([0 * labels, np.where(np.arange(100) < 40, 1, labels)])}
    evidence = Evidence({AUDITED: guesses}, labels, np.arange(100))
    assert evidence.correct(AUDITED).mean(1).tolist() == [0.8, 0.6]
    assert evidence.at_chance(AUDITED).tolist() == [True, False]


@pytest.mark.parametrize(
    ("accuracies", "phrases"),
    [
        ((0.7, 0.7, 0.69, 0.35), ["it survives", "mostly from the scalars", "is untested"]),
        ((0.7, 0.68, 0.69, 0.35), ["nearly survives"]),
        ((0.82, 0.5, 0.4, 0.6), ["a greater loss", "relies on the state", "near the paper's"]),
        ((0.34, 0.34, 0.34, 0.34), ["says nothing about the swap"]),
    ],
)
def test_the_summary_follows_the_numbers(accuracies, phrases):
    names = ["trained", "swapped", "state shuffled", "scalars shuffled"]
    found = scoring(**dict(zip(names, accuracies, strict=True)))
    scores = {name: found[name]["trained"] for name in names}
    scores |= dict.fromkeys(["capped", "no scalars", "no scalars, swapped"], scores["swapped"])
    evidence = Evidence({AUDITED: scores}, LABELS, found.groups)
    pairs = Pairs.unlabelled(["a"], ["b"])
    text = summarise(evidence, AuditScope(Settings(), Design(pairs, pairs, {}), "x", True, False))
    assert [phrase for phrase in phrases if phrase not in text] == []
