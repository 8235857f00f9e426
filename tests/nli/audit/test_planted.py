"""The instrument, on rules whose verdicts are known by construction."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.linalg import fractional_matrix_power

from jaxera.nli.audit.evidence import AUDITED, Evidence
from jaxera.nli.audit.run import CLAIMS
from jaxera.nli.audit.scoring import trained
from jaxera.nli.audit.subject import Subject, Vectors
from jaxera.nli.dynamics import updates
from jaxera.nli.dynamics.classifier import Classifier, field_of
from jaxera.nli.dynamics.potential import unit
from jaxera.nli.model import initialise

WIDTH, SEEDS = 32, range(6)
LEARNED = Classifier(update="learned")
ANCHORS = np.eye(3, WIDTH, dtype=np.float32)


def pairs(seed, count=1024):
    """v − u leans toward the label's anchor. u's last coordinate tells the label too."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    u, noise = random.standard_normal((2, count, WIDTH), np.float32)
    u[:, -1] += np.array([-9, 0, 9], np.float32)[labels]
    return Vectors(u, u + noise + 3 * ANCHORS[labels], labels)


VALIDATION, TEST = pairs(0), pairs(1, 2048)


def untrained(seed):
    """A random MLP, under a head that reads the state's coordinate along each anchor."""
    params = initialise(LEARNED, WIDTH, seed) | {"anchors": ANCHORS}
    hidden = {
        "kernel": jnp.eye(len(params["hidden"]["kernel"]), WIDTH),
        "bias": jnp.full(WIDTH, 9.0),
    }
    return params | {"hidden": hidden, "output": {"kernel": ANCHORS.T, "bias": jnp.zeros(3)}}


@jax.jit
def fitted(params, sign=1.0):
    """Regress the whole learned step on −∇V, along descent's own paths."""
    descent = Classifier(update="energy", alpha=0.2, beta=2.0)
    states = descent.apply({"params": params}, *pairs(2)[:2]).path[:, :-1].reshape(-1, WIDTH)
    field, optimiser = field_of(params), optax.adam(optax.cosine_decay_schedule(0.02, 600))
    wanted = sign * jax.vmap(lambda h: updates.update_step("energy", field, h, 0.2, 2.0))(states)
    wanted -= jax.vmap(lambda h: updates.forces(field.anchors, h))(states)

    def step(carry, rows):
        field, moments = carry
        slope = jax.grad(lambda f: jnp.square(updates.delta(f, states[rows]) - wanted[rows]).mean())
        changes, moments = optimiser.update(slope(field), moments)
        return (optax.apply_updates(field, changes), moments), None

    batches = np.random.default_rng(0).integers(len(states), size=(600, 128))
    return params | jax.lax.scan(step, (field, optimiser.init(field)), batches)[0][0]._asdict()


def contracting(seed):
    """δ(h) = 0.9 (point − h), from the linear part of tanh."""
    point, eye = 5 * unit(jnp.ones(WIDTH)), jnp.eye(WIDTH)
    mlp = {"w1": 0.01 * eye, "b1": jnp.zeros(WIDTH), "w2": -90 * eye, "b2": 0.9 * point}
    return on_scalars(untrained(seed) | mlp)


def turning(seed):
    """Six steps turn each anchor's coordinate into the next one's, and the head allows for it."""
    turn = np.roll(np.eye(3), 1, axis=1)
    change = ANCHORS.T @ (fractional_matrix_power(turn, 1 / 6).real - np.eye(3)) @ ANCHORS
    mlp = {"w1": 0.01 * jnp.eye(WIDTH), "w2": jnp.asarray(100 * change)}
    mlp |= {"b1": jnp.zeros(WIDTH), "b2": jnp.zeros(WIDTH)}
    head = {"kernel": jnp.asarray(ANCHORS.T @ turn.T), "bias": jnp.zeros(3)}
    return untrained(seed) | mlp | {"output": head}


def on_scalars(params):
    """With a head that reads only the cosine of u with its last axis."""
    kernel = jnp.zeros_like(params["hidden"]["kernel"]).at[WIDTH + 4, 0].set(1)
    output = jnp.zeros((WIDTH, 3)).at[0].set(jnp.array([-1.0, 0, 1]))
    return params | {
        "direction": jnp.eye(WIDTH)[-1],
        "hidden": {"kernel": kernel, "bias": jnp.ones(WIDTH)},
        "output": {"kernel": output, "bias": jnp.array([0.5, 0, -1.5])},
    }


def gathered(subjects, measures):
    found = [{k: x for m in (trained, *measures) for k, x in m(s, TEST).items()} for s in subjects]
    return {name: np.stack([one[name] for one in found]) for name in found[0]}


def subjects_of(weights, classifier=LEARNED):
    return [Subject(classifier, weights(seed), VALIDATION, [TEST], seed, 1) for seed in SEEDS]


def judged(name, subjects, measures=1):
    claim = CLAIMS[name]()
    scores = {AUDITED: gathered(subjects, claim.measures[AUDITED][:measures])}
    return list(claim.checks(Evidence(scores, TEST.labels, np.arange(len(TEST.labels)))))


@pytest.fixture(scope="module")
def descending():
    return subjects_of(lambda seed: fitted(untrained(seed)))


def test_an_mlp_fitted_to_the_gradient_passes_direction(descending):
    assert [check.verdict for check in judged("direction", descending)] == ["holds"] * 3


def test_an_mlp_fitted_to_the_gradient_passes_swap(descending):
    assert min(subject.accuracy() for subject in descending) > 0.9
    assert judged("swap", descending)[0].verdict == "holds"


def test_a_random_mlp_fails_direction():
    whole, mlp, _ = judged("direction", subjects_of(untrained))
    assert whole.verdict == mlp.verdict == "fails"
    assert abs(mlp.estimate) < 0.2


def test_ascent_is_not_mistaken_for_descent():
    check = judged("direction", subjects_of(lambda seed: fitted(untrained(seed), -1.0)))[0]
    assert check.verdict == "fails" and check.estimate < 0


def test_a_head_that_relies_on_the_mlp_fails_swap():
    subjects = subjects_of(turning)
    assert subjects[0].accuracy() > 0.9
    assert judged("swap", subjects)[0].verdict == "fails"


def test_a_model_at_chance_does_not_pass_swap_by_having_nothing_to_lose():
    constant = {"output": {"kernel": jnp.zeros((WIDTH, 3)), "bias": jnp.arange(3.0)}}
    subjects = subjects_of(lambda seed: untrained(seed) | constant)
    assert (subjects[0].predict(TEST) == subjects[0].predict(TEST, update="energy")).all()
    check = judged("swap", subjects)[0]
    assert (check.verdict, check.diverged) == ("fails", len(SEEDS))


def test_descent_under_a_head_that_reads_the_state_passes_every_check_of_state(descending):
    assert [check.verdict for check in judged("state", descending, 2)] == ["holds"] * 3


def test_a_head_that_lives_on_the_scalars_passes_swap_and_fails_every_check_of_state():
    subjects = subjects_of(lambda seed: on_scalars(turning(seed)))
    assert subjects[0].accuracy() > 0.9
    assert judged("swap", subjects)[0].verdict == "holds"
    checks = judged("state", subjects, 2)
    assert [(check.verdict, check.diverged) for check in checks] == [("fails", 0)] * 3


def test_a_contraction_passes_fixed_point():
    assert judged("fixed-point", subjects_of(contracting))[0].verdict == "holds"


def test_the_identity_fails_fixed_point():
    (check,) = judged("fixed-point", subjects_of(untrained, Classifier(update="none")))
    assert check.verdict == "fails" and check.estimate == pytest.approx(1)


def test_steps_that_change_no_prediction_are_not_necessary(descending):
    claim, stepless = CLAIMS["necessity"](), subjects_of(untrained, Classifier(update="none"))
    controls = gathered(descending, claim.measures[AUDITED])
    scores = {AUDITED: controls, "energy": controls, "none": gathered(stepless, ())}
    checks = claim.checks(Evidence(scores, TEST.labels, np.arange(len(TEST.labels))))
    verdicts = {check.statement: check.verdict for check in checks}
    assert verdicts["Descent beats every control"] != "holds"
    assert verdicts["Descent beats a fresh MLP"] == "holds"
