"""The estimator that certifies any other: its parameters, its methods and its saved form."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from .._binning._subgroups import Subgroups
from .._certificates._certificate import Certificate
from .._certificates._certifier import warn_if_withheld
from .._certificates._guards._surroundings import surroundings_of
from .._certificates._sentences import headline
from .._certificates._targets import find_goal
from .._data._dask_pairing import in_memory_with_time
from .._data._feature_names import describe_columns
from .._data._inputs import Data
from .._data._labels import distinct_labels
from .._data._notes import announce, gathering
from .._fit._base import BaseWrapper
from .._fit._planner import holds_out_unasked
from .._fit._rule import CertifiedRule
from .._fit._training_data import TrainingData
from .._fit._wrapped import WrappedFit
from .._fit._wrapped_setup import WrappedSetup, needs_no_request, unrouted
from .._report import Report, build_report
from .._report._scorecard import Scorecard
from .._utils._arrays import Array, Table
from .._utils._saving import pack, sealed
from .._voters._introspection import (
    copy_of,
    final_step,
    innermost,
    is_classifier,
    layers,
    steps_of,
    through,
)
from ._classifier import CBoundMajorityVote
from ._migration import read_state

# Those of a last step are about what the steps before it made of X.
_OF_THE_INPUT = "n_features_in_", "feature_names_in_"


def _inner_has(method: str) -> Any:
    def check(model: "CertifiedClassifier") -> bool:
        return hasattr(getattr(model, "estimator_", model._estimator()), method)

    return available_if(check)


def on_all_rows(model: Any) -> Any:
    """A vote's own holdout would only take rows from it that the other models have."""
    vote = final_step(model)
    if not isinstance(vote, CBoundMajorityVote):
        return model
    if holds_out_unasked(vote.objective, vote.certification):
        model = copy_of(model)
        final_step(model).set_params(certification=None)
    return model


class CertifiedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseWrapper):
    """Fit any classifier, Pipeline or search, and certify its error, recall, precision and more.

    `fit` first sets the *bound rows* aside at random. The estimator is fitted on the others, the
    *prior rows*, and never sees the bound rows. So it may impute, encode, resample and search at no
    cost to the guarantee. All the claims of `certificate_` hold together.

    Parameters
    ----------
    estimator : classifier, default=None
        It is cloned, and any ``random_state`` in it that is None is seeded. None is
        ``CBoundMajorityVote(certification=None)``. One that is already fitted on other rows goes
        inside `FrozenEstimator`. A vote at the end of a Pipeline sets no more rows aside.
    target : str, default=None
        What must be at least `level`. If it cannot be certified, `fit` warns,
        ``certificate_.target_met`` is False, and the threshold is set for the best level within
        reach.

        - "recall", "precision" or "specificity" moves the threshold between two classes.
        - "accepted_accuracy": `accepts` marks the rows on which `predict` is that accurate.
        - "coverage": the set from `predict_set` holds the label so often. "class_coverage" asks
          that of the rows of each class.
    level : float, default=0.9
        The level of the target, between 0 and 1. Choose it before seeing any certificate.
    pos_label : label, default=None
        The event: the class that a target, F1, the gaps, a scale and the reasons are about. By
        default it is that of a `PointScale` inside, or else the greater of two numbers. Labels that
        are text need one.
    cost : array-like of shape (n_classes, n_classes), default=None
        ``cost[i][j]`` is the cost of predicting ``classes_[j]`` for a row of ``classes_[i]``. The
        certificate then bounds the mean cost. It does not change the predictions.
    metrics : list of str, default=None
        Which of "auc", "f1", "brier" and "balanced_accuracy" to certify too. With more than two
        classes, the AUC and F1 are those of each class against the rest. None claims the AUC if
        one of two classes has under a quarter of the prior rows.
    subgroups : str or int, default=None
        The label or position of a column with at most 100 values. Each value among the prior rows
        gets claims of its own.
    certification_size : "auto", float or int, default="auto"
        The share or number of bound rows (of groups, if there are any). "auto" is a fifth, and at
        most 30,000. With fewer than 30 rows there are none. A frozen estimator gets all the rows,
        or four fifths if a target or subgroups need some.
    delta : float, default=0.05
        The probability that any claim of the certificate is false.
    random_state : int, RandomState or None, default=0
        Seeds the split and the estimator. Trying several seeds is a search that nothing pays for.

    Attributes
    ----------
    estimator_ : classifier
        The estimator, fitted on the prior rows. XGBoost is given codes for the labels, and
        predicts those: 0, 1, 2... for the classes of the prior rows, in order.
    certificate_ : Certificate
        The guarantees. Print it.
    threshold_ : float or None
        A row is positive, or accepted, if its score is at least this. The score is the probability
        of the positive class, or of the predicted one. Without `predict_proba` it is
        `decision_function` toward the positive class, or the lead of the predicted one. None if
        there is no target, or if no threshold was of any use.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    Notes
    -----
    Any other fitted attribute is that of the estimator, or of the last step of a Pipeline or the
    best estimator of a search: ``feature_importances_``, ``coef_``, ``c_bound_``, ``best_params_``
    and so on. Those of a last step are about the columns that come out of the other steps.

    See Also
    --------
    check_certificate : Whether new rows are still consistent with the certificate.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from cbound_sklearn import CertifiedClassifier
    >>> X, y = make_classification(5000, weights=[0.8], random_state=0)
    >>> pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    >>> model = CertifiedClassifier(pipeline, target="recall", level=0.9, random_state=0).fit(X, y)
    >>> model.certificate_.target_met, model.certificate_.recall[1]
    (True, 0.9)
    """

    # Without routing, a search hands groups to its splitter only. With it, we must get them too.
    __metadata_request__fit = {"groups": True, "sensitive_features": True, "time": True}  # noqa: RUF012

    estimator_: Any
    certificate_: Certificate
    threshold_: float | None
    classes_: Array

    def __init__(
        self,
        estimator: Any = None,
        *,
        target: str | None = None,
        level: float = 0.9,
        pos_label: Any = None,
        cost: Any = None,
        metrics: Sequence[str] | None = None,
        subgroups: str | int | None = None,
        certification_size: str | float = "auto",
        delta: float = 0.05,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.level = level
        self.pos_label = pos_label
        self.cost = cost
        self.metrics = metrics
        self.subgroups = subgroups
        self.certification_size = certification_size
        self.delta = delta
        self.random_state = random_state

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self._fitted().classes)

    def __getattr__(self, name: str) -> Any:
        """Hand on what the estimator has learnt: its own, or else that of its last step."""
        is_learnt = name.endswith("_") and not name.startswith("_") and name not in _OF_THE_INPUT
        if is_learnt and "_rule" in vars(self):
            for layer in layers(self._rule.rule.estimator):
                with suppress(AttributeError):
                    return getattr(layer, name)
        return object.__getattribute__(self, name)  # which raises, and says why

    def _estimator(self) -> Any:
        return CBoundMajorityVote(certification=None) if self.estimator is None else self.estimator

    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        sensitive_features: Any = None,
        time: Any = None,
        **params: Any,
    ) -> Self:
        """Split the rows, fit the estimator and certify it. If it fails, the model is unchanged.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Whatever the estimator takes. A Dask collection is loaded into memory.
        y : array-like of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Passed to the estimator. The claims count every row alike, and rows of weight zero are
            dropped.
        groups : array-like of shape (n_rows,), default=None
            Marks rows that are not independent. Whole groups are set aside and counted. An
            estimator or splitter that takes groups gets them too.
        sensitive_features : array-like, data frame or dict of columns, default=None
            A protected attribute of each row, which the estimator never sees. The certificate then
            has ``gaps`` between its values. Several columns are crossed, into up to 100 values.
        time : label, array-like of shape (n_rows,) or False, default=None
            When each row happened: a column of X, or dates or numbers that the model never sees.
            The certificate then has a backtest for the next period. By default it is the column
            or index of dates, or of years, with the latest median. False says that there is none.
        **params : dict
            Passed to the estimator's `fit`, by metadata routing if that is enabled. One with an
            entry for each row is cut down to the prior rows.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y, sample_weight, groups, given, time = in_memory_with_time(
            X, y, sample_weight, groups, sensitive_features, time=time
        )
        with gathering() as notes:
            data = Data.check(X, y, sample_weight, groups, documents=True, tensors=True)
            sensitive = None
            if given is not None:
                sensitive = Subgroups.of_sensitive(given, data.X.shape[0], data.kept)
            setup = WrappedSetup.check(self, self._estimator(), distinct_labels(data.y))
            if isinstance(setup.estimator, Pipeline):
                setup = replace(setup, estimator=on_all_rows(setup.estimator))
            arguments = self._arguments(sample_weight, groups, given, params)
            around = surroundings_of(self)
            source = TrainingData.of(data, setup.classes).with_time(time, around)
            fitted, _ = WrappedFit(
                setup=setup,
                source=source,
                params=arguments,
                surroundings=around,
                has_own_params=bool(params),
                sensitive=sensitive,
            ).run()

        announce(notes)
        certificate = fitted.certificate
        # A wrapper that drops a threshold changes the predictions too, so that is always said.
        if around.is_heard or (self.target is not None and not around.is_incidental):
            warn_if_withheld(certificate)
            if certificate.target_met is False and not certificate.withheld:
                warnings.warn(" ".join([headline(certificate), *fitted.notes]), stacklevel=2)
            floors = fitted.rule.floors
            if floors is not None and np.isneginf(floors).any():
                warnings.warn(fitted.notes[-1], stacklevel=2)
        return self._install(fitted, data)

    def _install(self, fitted: CertifiedRule, data: Data) -> Self:
        profile = fitted.rule.fit_profile(data.rows, data.groups)
        self._commit(fitted, describe_columns(data.X, profile))
        return self

    def _arguments(
        self, sample_weight: Any, groups: Any, sensitive: Any, params: dict[str, Any]
    ) -> dict[str, Any]:
        if self.estimator is None or not get_config()["enable_metadata_routing"]:
            return params | unrouted(self._estimator(), sample_weight, groups)
        # Only an estimator that has asked for the sensitive features is given them.
        ours = {"sample_weight": sample_weight, "groups": groups, "sensitive_features": sensitive}
        given = params | {name: value for name, value in ours.items() if value is not None}
        is_unasked = sample_weight is not None and needs_no_request(self.estimator)
        weights = {"sample_weight": given.pop("sample_weight")} if is_unasked else {}
        routed = dict(process_routing(self, "fit", **given)["estimator"]["fit"]) | weights
        if "sample_weight" not in routed:
            unrouted(self.estimator, sample_weight, None)  # raises if it takes no weights at all
        return routed

    def _commit(self, fitted: CertifiedRule, columns: dict[str, Any]) -> None:
        """Replace all fitted state in one assignment, which not even Ctrl-C can split."""
        attributes = {
            "_rule": fitted,
            "estimator_": fitted.rule.estimator,
            "certificate_": fitted.certificate,
            "threshold_": fitted.rule.threshold,
            "classes_": fitted.classes,
        }
        self.__dict__ = self._unfitted_state() | columns | attributes

    def predict(self, X: Table) -> Array:
        """Return the estimator's prediction, or under a target that of the threshold.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Rows like those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`, also for the rows that are not accepted.
        """
        rule = self._fitted().rule
        return np.asarray(rule.classes[rule.predict(self._checked(X))])

    @available_if(lambda model: find_goal(model.target).predicts_sets)
    def predict_set(self, X: Table) -> Array:
        """Return the classes that each row may have, under "coverage" or "class_coverage".

        A set holds each class whose probability is high enough, and so it can be empty.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of bool of shape (n_rows, n_classes)
            Whether each of `classes_` is in the row's set.
        """
        rule = self._fitted().rule
        if rule.floors is None:
            raise ValueError(f"The model was fitted with target={rule.target!r}. Fit it again.")
        return np.asarray(rule.class_scores(self._checked(X)) >= rule.floors)

    def accepts(self, X: Table) -> Array:
        """Say which rows a target of "accepted_accuracy" covers. Pass the others to a person.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Rows like those seen in `fit`.

        Returns
        -------
        ndarray of bool of shape (n_rows,)
            If the target was missed, those of the best level within reach, which the certificate
            states. All True under any other target.
        """
        rule = self._fitted().rule
        X = self._checked(X)
        accepted = self._answers(X).accepted if rule.goal.abstains else None
        return np.ones(X.shape[0], dtype=bool) if accepted is None else accepted

    @_inner_has("predict_proba")
    def predict_proba(self, X: Table) -> Array:
        """Return the estimator's probabilities, which no threshold changes.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Rows like those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A class that no prior row had gets 0.
        """
        return self._fitted().rule.chances(self._checked(X))

    @_inner_has("predict_proba")
    def predict_log_proba(self, X: Table) -> Array:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Rows like those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A class that no prior row had gets minus infinity.
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    @_inner_has("decision_function")
    def decision_function(self, X: Table) -> Array:
        """Return the estimator's `decision_function`, which no threshold changes.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Rows like those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The scores.
        """
        rule = self._fitted().rule
        if len(rule.estimator.classes_) < len(rule.classes):
            raise ValueError(
                "decision_function has no column for a class that no prior row had. Use "
                "predict_proba, or estimator_.decision_function with estimator_.classes_."
            )
        return np.asarray(rule.estimator.decision_function(self._checked(X)))

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows that `predict` gets right.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Rows like those seen in `fit`.
        y : array-like of shape (n_rows,)
            Their labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights for the mean.

        Returns
        -------
        float
            The accuracy.
        """
        return self._accuracy(X, y, sample_weight)

    def report(
        self,
        X: Table | None = None,
        y: Any = None,
        *,
        groups: Any = None,
        certificate: Certificate | None = None,
        monitor: Any = None,
    ) -> Report:
        """Give the verdict, the claims, and the measurements that a validator would ask for.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts, default=None
            New rows, to be held against the certificate by `check_certificate`.
        y : array-like of shape (n_rows,), default=None
            Their labels, with None or NaN for those that are not known.
        groups : array-like of shape (n_rows,), default=None
            Marks new rows that are not independent.
        certificate : Certificate, default=None
            One that `certify` gave for this model, such as on fresh rows, to show in place of
            `certificate_`.
        monitor : Monitor, default=None
            One that watches this model. Its verdict and history join the report.

        Returns
        -------
        Report
            Print it, display it in a notebook, or call its ``to_html`` or ``to_dict``.
        """
        last = innermost(self._fitted().rule.estimator)
        inner = last if isinstance(last, CBoundMajorityVote) else None
        return build_report(
            model=self,
            certificate=certificate,
            inner=inner,
            X=X,
            y=y,
            groups=groups,
            monitor=monitor,
        )

    def scorecard(self) -> Scorecard:
        """Return the scorecard of the `CBoundMajorityVote` inside, with the threshold in points.

        Returns
        -------
        Scorecard
            Print it, display it in a notebook, or call its ``to_frame``, ``to_csv`` or ``to_dict``.
        """
        rule = self._fitted().rule
        vote = self._vote_for("scorecard")._fitted()
        event = vote.event(self.pos_label)
        return Scorecard(vote, event, rule, bool(steps_of(rule.estimator)))

    def _vote_for(self, method: str) -> CBoundMajorityVote:
        last = innermost(self._fitted().rule.estimator)
        if not isinstance(last, CBoundMajorityVote):
            raise ValueError(
                f"{method} needs a CBoundMajorityVote as the estimator, not {type(last).__name__}."
            )
        return last

    def _features(self, X: Table) -> Table:
        return through(steps_of(self.estimator_), self._checked(X))

    def points(self, X: Table) -> Array:
        """Return each row's total on the scorecard of the `CBoundMajorityVote` inside.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            As from `CBoundMajorityVote.points`. The `scorecard` gives the threshold in these units.
        """
        return self._vote_for("points").points(self._features(X))

    def reasons(self, X: Table, n: int = 4) -> Array:
        """Name the features on which each row loses most points, after any steps.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        n : int, default=4
            The most reasons for a row.

        Returns
        -------
        ndarray of objects of shape (n_rows, n)
            As from `CBoundMajorityVote.reasons`. Without a scale, the event is `pos_label`.
        """
        inner = self._vote_for("reasons")
        pos_label = None if inner._fitted().scale else self.pos_label
        return inner.reasons(self._features(X), n, pos_label=pos_label)

    def contributions(self, X: Table, *, log_odds: bool = False) -> Array:
        """Split the vote inside into a part for each feature, after any steps, and a baseline.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        log_odds : bool, default=False
            Give the parts in log-odds, as SHAP's plots expect. They then sum to the log-odds of
            ``classes_[1]`` in `predict_proba` or, with more classes, to scores whose softmax it is.

        Returns
        -------
        ndarray of shape (n_rows, n_features + 1) or (n_rows, n_features + 1, n_classes)
            Those of `CBoundMajorityVote.contributions` in the card's units: they sum to `points`.
        """
        inner = self._vote_for("contributions")
        vote = inner._additive("contributions")
        X = inner._checked(self._features(X))
        split = vote.parts_of_log_odds if log_odds else vote.parts_of_points
        return split(X, inner.n_jobs)

    def get_metadata_routing(self) -> Any:
        """Return what this estimator requests, and what the one inside it does."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self.estimator is None:
            return router
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        with suppress(AttributeError):  # a bad estimator is for `fit` to report
            if is_classifier(self._estimator()):
                inner = get_tags(self._estimator())
                tags.input_tags = deepcopy(inner.input_tags)
                tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
                tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
        if find_goal(self.target).moves_predictions:
            tags.classifier_tags.poor_score = True
            tags.classifier_tags.multi_class = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = self._unfitted_state()
        if "_rule" in vars(self):
            state["fitted"] = pack({"rule": self._rule, "columns": self._columns()})
        return sealed(state, state.get("fitted"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__, fitted = read_state(state)
        if fitted is not None:
            self._commit(fitted["rule"], fitted["columns"])
