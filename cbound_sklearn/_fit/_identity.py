"""Which model a certificate is about.

A certificate from `certify` names its model by a digest. Saved certificates are held against saved
models, so what goes into the digest is part of the format.
"""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._certificates._certificate import Certificate
from .._certificates._guards._step_digests import digests
from .._utils._saving import checksum
from .._voters._introspection import innermost, is_ours, layers, predicts_as_its_best, steps_of
from ._base import BaseCertified
from ._rule import CertifiedRule
from ._vote import FittedVote

_AFTER_STEPS = " after "


def model_digest(model: Any) -> str | None:
    """Return None unless it predicts as one of our estimators does, after any steps."""
    *around, last = layers(model)
    if not (is_unchanged(last) and all(map(_hands_on, around))):
        return None
    digest = f"{checksum(_state(last._fitted())):08x}"
    steps = steps_of(model)
    if steps:
        digest += f"{_AFTER_STEPS}{checksum(digests(steps)):08x}"
    return digest


def is_unchanged(model: Any) -> bool:
    """A subclass may predict in any way, and so may a patched instance."""
    is_patched = {"predict", "predict_proba"} & set(getattr(model, "__dict__", ()))
    is_own_class = type(model).__module__.split(".")[0] == __name__.split(".")[0]
    return isinstance(model, BaseCertified) and is_own_class and not is_patched


def _hands_on(layer: Any) -> bool:
    is_plain = type(layer) in (Pipeline, FrozenEstimator) and "predict" not in vars(layer)
    return is_plain or predicts_as_its_best(layer)


def _state(fitted: FittedVote | CertifiedRule) -> list[Any]:
    """List what tells two fits apart, and what no saving or loading changes."""
    record = fitted.record
    sketch = fitted.provenance.sketch
    state: list[Any] = [
        fitted.classes,
        sketch and sketch.hashes,
        record and [record.confusion.cells, record.measures.auc, record.measures.brier],
    ]
    if isinstance(fitted, FittedVote):
        statistics = fitted.statistics
        # Adding 0 turns -0 into 0, as saving may.
        state += [
            fitted.weights + 0.0,
            fitted.slope,
            statistics.gibbs_risk,
            statistics.disagreement,
        ]
        return state

    rule = fitted.rule
    inner = innermost(rule.estimator)
    state += [rule.threshold, rule.floors, type(inner).__name__]
    if is_ours(inner):
        state.append(_state(inner._fitted()))
    elif not fitted.certificate.n_samples:  # no row shows what it predicts
        state.append(digests([("", inner)]))
    return state


def is_about(certificate: Certificate, model: Any, *, ignore_steps: bool = False) -> bool:
    """`model` ends in one of our estimators."""
    last = innermost(model)
    if certificate.model_digest is None:
        return _has_same_evidence(certificate, last._fitted().certificate)
    if certificate._is_fresh and not ignore_steps:
        return certificate.model_digest == model_digest(model)
    return certificate.model_digest.partition(_AFTER_STEPS)[0] == model_digest(last)


def _has_same_evidence(certificate: Certificate, own: Certificate | None) -> bool:
    """A model's own certificate has no digest, nor has one from an earlier release."""
    if own is None or certificate._is_fresh:
        return False
    keys = {*own.inputs, "losses"} - {"distinct", "backtests"}
    if any(certificate.inputs.get(key) != own.inputs.get(key) for key in keys):
        return False
    errors = [backtest.errors for backtest in certificate.backtests]
    return errors == [backtest.errors for backtest in own.backtests]


def check_certificate_of(model: Any, certificate: object, *, ignore_steps: bool = False) -> None:
    """Refuse a `certificate=` that is not about this model."""
    if not isinstance(certificate, Certificate):
        raise ValueError(f"certificate must be a Certificate; got {type(certificate).__name__}.")
    if is_about(certificate, model, ignore_steps=ignore_steps):
        return
    cause = "another model, or this one before it was fitted again"
    if is_about(certificate, model, ignore_steps=True):
        cause = "this model after other Pipeline steps"
    elif certificate.model_digest is None and certificate._is_fresh:
        cause = "a model that it does not name"
    raise ValueError(
        f"certificate must be what certify gives for this very model, but it is about {cause}. "
        "Call certify again, with this model."
    )
