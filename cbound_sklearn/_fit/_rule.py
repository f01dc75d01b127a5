"""Any fitted classifier with a threshold on its scores, and what was certified of the two."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._certificates._certificate import Certificate
from .._certificates._provenance import Provenance
from .._certificates._record import Answers, Record
from .._certificates._samples import Sample
from .._certificates._targets import GOALS, Goal
from .._data._frames import SomeRows, take_rows
from .._data._labels import encode_labels
from .._data._profile import TableProfile
from .._utils._arrays import Array, PerRow, Table
from .._utils._saving import saved_as
from .._voters._introspection import as_labels, innermost, steps_of


@saved_as("rule")
@dataclass(frozen=True)
class Rule:
    """A row is positive, or is accepted, if its target score is at least the threshold."""

    estimator: Any
    classes: Array
    target: str | None
    # The position of the positive class. None if the target score is the confidence in the
    # prediction.
    positive: int | None
    threshold: float | None = None
    # Set if the estimator predicts positions in this array and not labels.
    labels: Array | None = None
    # For prediction sets: a class is in if its score is at least its floor.
    floors: Array | None = None

    @property
    def goal(self) -> Goal:
        return GOALS[self.target]

    def _has(self, method: str) -> bool:
        """Optuna's search has every method, whether or not its best estimator does."""
        return hasattr(self.estimator, method) and hasattr(innermost(self.estimator), method)

    @property
    def has_chances(self) -> bool:
        return self._has("predict_proba")

    @property
    def has_scores(self) -> bool:
        return self.has_chances or self._has("decision_function")

    @property
    def moves_predictions(self) -> bool:
        return self.threshold is not None and self.goal.moves_predictions

    def fit_profile(self, X: SomeRows, groups: PerRow | None) -> TableProfile:
        watches_itself = "_profile" in vars(innermost(self.estimator))
        is_watched = watches_itself and not steps_of(self.estimator)
        return TableProfile.of_labels(X) if is_watched else TableProfile.fit(X, groups, None)

    def _codes(self, labels: Any, what: str) -> Array:
        if self.labels is not None:
            labels = self.labels[np.asarray(labels, dtype=np.intp)]
        return encode_labels(as_labels(labels, self.classes).ravel(), self.classes, what)

    def own_columns(self) -> Array:
        """Return where each of the estimator's classes is among ours."""
        return self._codes(self.estimator.classes_, "The estimator's classes_")

    def chances(self, X: Table) -> Array:
        """A class that no prior row had has no column of the estimator's, and gets 0."""
        own = np.asarray(self.estimator.predict_proba(X))
        chances = np.zeros((len(own), len(self.classes)))
        chances[:, self.own_columns()] = own
        return chances

    def _outputs(self, X: Table) -> Array:
        """Return a score for each class."""
        if self.has_chances:
            return self.chances(X)
        scores = np.asarray(self.estimator.decision_function(X), dtype=np.float64)
        if scores.size == len(scores):
            return np.column_stack([-scores, scores])
        return scores

    def _by_class(self, outputs: Array) -> Array | None:
        """Return a column for each of our classes, unless the outputs are not by class."""
        if self.has_chances:
            return outputs
        if not hasattr(self.estimator, "classes_"):
            return None
        columns = self.own_columns()
        if outputs.shape[1] != len(columns):
            return None
        scores = np.full((len(outputs), len(self.classes)), -np.inf)
        scores[:, columns] = outputs
        return scores

    def with_scores(self, answers: Answers, X: Table) -> Answers:
        """Add to the predictions for these rows the scores that metrics are about."""
        if not self.has_scores:
            return answers
        return self._with_outputs(answers, self._outputs(X))

    def _with_outputs(self, answers: Answers, outputs: Array) -> Answers:
        chances = outputs if self.has_chances else None
        return answers._replace(chances=chances, class_scores=self._by_class(outputs))

    def class_scores(self, X: Table) -> Array:
        """Return a column for each of our classes. Whatever has no score gets the lowest."""
        scores = self._by_class(self._outputs(take_rows(X, np.arange(X.shape[0]))))
        if scores is None:
            raise ValueError("Prediction sets need one column of scores for each class.")
        return np.where(np.isnan(scores), -np.inf, scores)

    def _own_predictions(self, X: Table) -> Array:
        return self._codes(self.estimator.predict(X), "The estimator's prediction")

    def _target_scores(self, outputs: Array, predicted: PerRow | None) -> Array:
        if self.positive is not None:
            target_scores = outputs[:, self.positive]
        elif self.has_chances:
            target_scores = outputs[np.arange(len(outputs)), predicted]
        elif outputs.shape[1] == 2:
            target_scores = np.abs(outputs[:, 1])
        else:
            target_scores = np.diff(np.sort(outputs, axis=1)[:, -2:])[:, 0]
        return np.where(np.isnan(target_scores), -np.inf, target_scores)

    def predict(self, X: Table) -> Array:
        if self.moves_predictions:
            return self._cut(self._target_scores(self._outputs(X), None))
        return self._own_predictions(X)

    def _cut(self, target_scores: PerRow) -> Array:
        assert self.threshold is not None and self.positive is not None
        return np.where(target_scores >= self.threshold, self.positive, 1 - self.positive)

    def read(self, X: Table) -> tuple[Answers, Array | None]:
        """Return the estimator's own answers, and the scores to which a threshold applies."""
        # A step with copy=False changes its input, which the next call would then change again.
        rows = np.arange(X.shape[0])
        predicted = self._own_predictions(take_rows(X, rows))
        if not self.has_scores:
            return Answers(predicted, None), None
        outputs = self._outputs(take_rows(X, rows))
        target_scores = self._target_scores(outputs, predicted)
        scores = outputs[:, 1] if len(self.classes) == 2 else target_scores
        return self._with_outputs(Answers(predicted, scores), outputs), target_scores

    def decide(self, own: Answers, target_scores: PerRow | None) -> Answers:
        if self.threshold is None or target_scores is None:
            return own
        if self.goal.abstains:
            is_accepted = (target_scores >= self.threshold) & np.isfinite(self.threshold)
            return own._replace(accepted=is_accepted)
        return own._replace(predicted=self._cut(target_scores))


@saved_as("certified_rule")
@dataclass(frozen=True)
class CertifiedRule:
    """It has the fields of a `FittedVote` that a restatement, a check or a report reads."""

    rule: Rule
    certificate: Certificate
    notes: list[str]
    samples: list[Sample]
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def record(self) -> Record | None:
        return self.samples[0].record

    @property
    def classes(self) -> Array:
        return self.rule.classes
