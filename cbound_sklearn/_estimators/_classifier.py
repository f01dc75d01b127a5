"""The estimator: its parameters, its two ways to fit, and its saved form."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._certificates._certificate import Certificate
from .._certificates._certifier import warn_if_withheld
from .._certificates._guards._surroundings import surroundings_of
from .._compiled import announcing_compilation
from .._data._dask_pairing import in_memory_with_time
from .._data._feature_names import check_columns, describe_columns
from .._data._frames import is_dask
from .._data._inputs import Data, check_target
from .._data._labels import distinct_labels
from .._data._notes import Note, announce, gathering
from .._fit._certifying import certify_vote
from .._fit._distributed import fit_distributed
from .._fit._planner import find_objective, obstacle_to_batches
from .._fit._setup import FitSetup
from .._fit._split import Split, read_data
from .._fit._streaming import Stream, advance, continue_fit, is_worth_continuing, start_stream
from .._fit._twins import Twins
from .._fit._vote import FittedVote
from .._fit._weighing import weigh_voters
from .._linear._statistics import kl_divergence
from .._report import Report, build_report
from .._tables._scale import PointScale
from .._utils._arrays import Array, Table
from .._utils._checks import is_number
from .._utils._progress import CallbackSupportMixin, Progress, report_progress, with_callbacks
from .._utils._saving import pack, sealed
from .._voters import choose_family
from .._voters._family import FamilyFit, Voters
from .._voters._routing import route, router
from ._explanation import ExplanationMixin
from ._guarantees import GuaranteeMixin
from ._migration import read_state
from ._nested_parameters import implicit_params, member_names, with_params
from ._prediction import PredictionMixin

# How far the user's line is from `_finish`: past `fit`, and scikit-learn's wrapper for callbacks.
_USER = 4


def _require_plain_fit(groups: Any, routed: dict[str, Any]) -> None:
    if groups is not None or routed:
        raise ValueError(
            "groups and fit parameters cannot be used with a Dask collection: fit in memory."
        )


def _columns_of(data: Data, voters: Voters) -> dict[str, Any]:
    return describe_columns(data.X, voters.fit_profile(data.rows, data.groups))


def _can_stream(model: "CBoundMajorityVote") -> bool:
    try:
        family = choose_family(model.voters)
    except ValueError:
        return True  # so that calling it reports what is wrong
    reason = obstacle_to_batches(family.traits, model.objective, model.certification)
    if reason:
        raise AttributeError(f"partial_fit is not available: {reason}.")
    return True


@contextmanager
def _progress(model: "CBoundMajorityVote", X: Table, y: Any) -> Iterator[Progress]:
    with (
        report_progress(model, X, y) as stage,
        announcing_compilation(stage.say) if model.verbose else nullcontext(),
    ):
        yield stage


class CBoundMajorityVote(
    CallbackSupportMixin, ClassifierMixin, PredictionMixin, ExplanationMixin, GuaranteeMixin
):
    """A weighted majority vote that minimises the C-bound and certifies its own error rate.

    `fit` splits the rows at random. The *prior rows* make the voters and their weights. The *bound
    rows*, a holdout by default, give `certificate_`.

    Parameters
    ----------
    voters : estimator, list, str or None, default=None
        Who votes.

        - None or `Stumps`: one-feature rules. `Trees`: boosted trees, which see interactions.
          `KernelVoters`: similarities to training rows.
        - "auto": a vote of each of those that suits the data, weighed on rows that it did not see.
        - An AdaBoost, random forest, extra trees or bagging classifier: its members.
        - A list of (name, classifier) pairs, or a voting or stacking classifier: each classifier,
          with its probabilities if it has them. Any other classifier is one voter. `Stumps`,
          `Trees` and `KernelVoters` may be listed too.
        - Any of those classifiers, already fitted on other rows, inside `FrozenEstimator`.
        - A `Pipeline` that ends in one of the above. Its steps see the prior rows only.
        - `Precomputed`: X holds votes that were cast elsewhere.
    objective : str, default="auto"
        What the weights minimise.

        - "auto": "c_bound", and then "one_sided" where left-out votes show that it helps stumps or
          kernels. Classes that mask each other are set apart. `Trees` keep the weights that they
          got as they grew on the log loss.
        - "c_bound": the empirical C-bound, which is a least-squares problem.
        - "one_sided": the same without a loss for margins above 1. Slower, often more accurate.
        - "mincq": the margin's second moment with its first fixed at `mu`. Two classes.
        - "prior": nothing. The ensemble's own weights, or uniform ones, are kept.
        - "first_order", "lacasse1", "lacasse2", "germain1", "germain2", "tandem", "cctnd" or
          "brier": that PAC-Bayes bound, which is then the certificate.
    alpha : "auto" or float, default="auto"
        The weight of a ridge penalty beside the mean squared loss; 0 gives the exact minimiser.
        "auto" chooses it from the data, and regularises in other ways that a number does not: it
        shrinks or drops features of little relevance. A rare class is weighed up during the fit
        and given its true odds afterwards, unless alpha is 0, or a number with a named objective.
    mu : "auto" or float, default="auto"
        For "mincq", the mean margin. "auto" is a fifth of the largest that is feasible.
    max_voters : int, default=None
        The most voters with non-zero weight, chosen greedily. If one of two classes is rare, one
        of them is the constant that sets its odds.
    scaling : PointScale, default=None
        Counts the scorecard in points on this scale. Each line is rounded to whole points before
        the vote is certified. It is for `Stumps` or `Trees`, and two classes.
    certification : {"auto", "holdout", "self"} or None, default="auto"
        "holdout" keeps the bound rows from the voters and their weights, and gives the exact
        binomial bound. "self" fits the weights on them too, and pays for that with a looser,
        PAC-Bayes bound. "auto" is "holdout", unless the objective is itself a bound, or nothing is
        fitted and every row can be a bound row. None gives no certificate.
    certification_size : "auto", float or int, default="auto"
        The share or number of bound rows (of groups, if there are any). "auto" is a fifth for a
        holdout, or up to 300 rows if a few precomputed or frozen voters need only be weighed. It
        is a quarter to a half under "self", where frozen, precomputed and out-of-bag voters need
        no split. It is at most 30,000, and with fewer than 30 rows there is no split and the
        certificate is 1.
    delta : float, default=0.05
        The probability that the certificate is false.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the sample weights. The certificate is still about the unweighted error. As in
        scikit-learn it shifts `predict_proba`, unless there is a `scaling`, whose odds are true.
    tol : float, default=1e-4
        The relative accuracy at which iterative solvers stop.
    max_iter : int, default=1000
        The most iterations of a solver. Reaching it raises a `ConvergenceWarning`.
    n_jobs : int, default=None
        Jobs for members, and threads for bins and trees. It never changes the result.
    random_state : int, RandomState or None, default=0
        Seeds the split, the anchors, and members that have no seed of their own. It is fixed so
        that trying settings by hand does not also try many splits. Trying several seeds, or
        refitting with None, is a search like any other, and must be paid for in `certify`.
    verbose : int, default=0
        If positive, print each stage of a fit, the rounds of `Trees`, and any compiling.

    Attributes
    ----------
    certificate_ : Certificate or None
        The guarantee on the error of `predict`. Print it. If an assumption is seen to fail, its
        bound is 1 and its ``withheld`` says why.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    weights_ : ndarray of shape (n_voters,)
        The distribution Q over `voters_`.
    prior_ : ndarray of shape (n_voters,)
        The distribution P: uniform, or the ensemble's own weights. Under "holdout" it is Q.
    kl_divergence_ : float
        KL(Q‖P).
    c_bound_ : float
        The C-bound on the rows that fitted Q, weighted as the fit was. Like the next three, it is
        an empirical value and no guarantee. For `Trees` and lists it is of out-of-fold votes.
    gibbs_risk_ : float
        The error rate of one voter drawn from Q.
    disagreement_ : float
        How often two such voters differ.
    joint_error_ : float
        How often both are wrong. For more than two classes on a stream or on Dask, an estimate
        from a sample of the rows.
    objective_ : str
        The objective that the weights minimise, which is never "auto". It is "log_loss" for `Trees`
        that keep the weights that they grew with.
    alpha_ : float
        The penalty's weight; 0 for objectives that have none.
    n_iter_ : int
        For `Trees` the rounds that were kept, each of which adds a tree to every model. Otherwise
        the solver's iterations; 1 for a direct solve.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    certify : A certificate with further claims, for a choice made by hand, or from fresh rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from cbound_sklearn import CBoundMajorityVote
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = CBoundMajorityVote(random_state=0).fit(X, y)
    >>> model.certificate_.bound < 0.2
    True
    """

    # Without routing, a search hands groups to its splitter only. With it, we must get them too.
    __metadata_request__fit = {"groups": True, "time": True}  # noqa: RUF012

    certificate_: Certificate | None
    classes_: Array
    weights_: Array
    prior_: Array
    kl_divergence_: float
    c_bound_: float
    gibbs_risk_: float
    disagreement_: float
    joint_error_: float
    objective_: str
    alpha_: float
    n_iter_: int

    def __init__(
        self,
        voters: Any = None,
        *,
        objective: str = "auto",
        alpha: str | float = "auto",
        mu: str | float = "auto",
        max_voters: int | None = None,
        scaling: PointScale | None = None,
        certification: str | None = "auto",
        certification_size: str | float = "auto",
        delta: float = 0.05,
        class_weight: str | dict[Any, float] | None = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.voters = voters
        self.objective = objective
        self.alpha = alpha
        self.mu = mu
        self.max_voters = max_voters
        self.scaling = scaling
        self.certification = certification
        self.certification_size = certification_size
        self.delta = delta
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @with_callbacks
    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        time: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the voters, weigh them and certify the vote. If it fails, the model is unchanged.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (n_rows, n_features)
            Frames may hold categories, strings, dates and missing values. X may also be a list or
            Series of texts, if `voters` starts with a vectoriser.
        y : array-like of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Shapes the voters and their weights, never the certificate's sample size. Rows of
            weight zero are dropped, and a common factor changes nothing.
        groups : array-like of shape (n_rows,), default=None
            Marks rows that are not independent, such as those of one patient. The certificate
            then counts groups.
        time : label, array-like of shape (n_rows,) or False, default=None
            When each row happened: a column of X, or dates or numbers that the model never sees.
            The certificate then has a backtest for the next period. By default it is the column
            or index of dates, or of years, with the latest median. False says that there is none.
        **params : dict
            With metadata routing enabled, passed to the members and steps in `voters` that request
            them. One with an entry for each row is cut down to the rows that they are fitted on.

        Returns
        -------
        self
            The fitted estimator.
        """
        setup = FitSetup.check(self, surroundings_of(self))
        routed = route(self, setup.family.consumers(), params, groups)
        with _progress(self, X, y) as stage, gathering() as notes:
            if is_dask(X):
                _require_plain_fit(groups, routed)
                vote, shortfall, columns = fit_distributed(setup, X, y, sample_weight, time, stage)
                return self._finish(setup, stage, notes, vote, shortfall, columns)
            data = read_data(
                setup=setup,
                X=X,
                y=y,
                sample_weight=sample_weight,
                groups=groups,
                params=routed,
                time=time,
            )

            # Set the bound rows aside at random. The plan for that sees sizes, and never values.
            split = Split.draw(replace(setup, say=stage.say), data)

            # Make the voters from the prior rows alone: cut stumps, grow trees, or fit members.
            stage("voters")
            trained, weighting = split.fit_voters()

            # Let them vote. On the prior rows, those that could memorise vote out of fold.
            stage("votes")
            votes = split.collect_votes(trained, weighting)

            # Find the weights that minimise the C-bound, and freeze the vote. Trees come with the
            # weights that they grew with.
            stage("weights")
            weighed = weigh_voters(split.plan, votes)

            # Count its errors on the bound rows, and those of its twins on later rows and on new
            # customers. Certify the worst of these, unless a guard objects.
            stage("certificate")
            held_out = split.for_guards(weighed)
            twins = Twins(split.setup, data, held_out)
            vote = certify_vote(
                split.plan,
                weighed,
                held_out,
                split.count_columns,
                twins.backtest,
                metrics=split.metrics,
            )

            columns = _columns_of(data.data, vote.voters)
            return self._finish(setup, stage, notes, vote, weighed.shortfall, columns)

    @available_if(_can_stream)
    @with_callbacks
    def partial_fit(
        self, X: Table, y: Any, classes: Any = None, sample_weight: Any = None, *, time: Any = None
    ) -> Self:
        """Add a batch of new, independent rows. If it fails, the model is unchanged.

        The first batch fixes the voters, so it should be large and typical. Each call leaves the
        model and its certificate current, and the certificates of all calls hold together. It is
        available for stumps, kernels, frozen and precomputed voters.

        `fit` keeps no rows to add to. After it, the model therefore stays as it is until the
        batches have had more rows than `fit` had, and then it is the vote of those batches.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows that were not passed before.
        y : array-like of shape (n_rows,)
            Their labels.
        classes : array-like, default=None
            Every label that can occur. Required on the first call.
        sample_weight : array-like of shape (n_rows,), default=None
            As in `fit`.
        time : label, array-like of shape (n_rows,) or False, default=None
            As in `fit`. The backtests of a stream are those of its first batch.

        Returns
        -------
        self
            The updated estimator.
        """
        stream: Stream | None = vars(self).get("_stream")
        setup = FitSetup.check(self, surroundings_of(self), None if stream is None else stream.seed)
        *given, time = in_memory_with_time(X, y, sample_weight, time=time)
        data = Data.check(*given, documents=setup.family.takes_documents)
        with _progress(self, X, y) as stage, gathering() as notes:
            known = self._stream_classes(setup, classes)
            stage("voters")
            earlier: FittedVote | None = vars(self).get("_vote")
            if stream is None and earlier and is_worth_continuing(earlier, len(data.y)):
                stream = continue_fit(setup, earlier, data, time)
            if stream is None:
                if earlier:
                    check_columns(self, data.X)
                stream, fit = start_stream(setup, data, known, time)
                columns = _columns_of(data, fit.voters)
            else:
                self._checked(data.X)
                columns = self._columns()
                fit = FamilyFit(self._vote.voters)
            stream, vote, shortfall = advance(
                setup=setup, stream=stream, fit=fit, classes=known, data=data, stage=stage
            )
            if stream.n_awaited:
                vote = self._vote
                shortfall = 0.0
            return self._finish(setup, stage, notes, vote, shortfall, columns, stream)

    def _finish(
        self,
        setup: FitSetup,
        stage: Progress,
        notes: list[Note],
        vote: FittedVote,
        shortfall: float,
        columns: dict[str, Any],
        stream: Stream | None = None,
    ) -> Self:
        """Warn first, since a user who turns warnings into errors must keep the old model."""
        announce(notes, partial(warnings.warn, stacklevel=_USER + 1))
        is_later_call = stream is not None and stream.n_calls > 1
        if setup.surroundings.is_heard:
            before = self._vote.certificate if is_later_call else None
            warn_if_withheld(vote.certificate, before, stacklevel=_USER + 1)
        if stream is not None and stream.n_awaited and not is_later_call:
            warnings.warn(
                "The model keeps the vote and the certificate of fit until partial_fit has had "
                f"more rows than fit had, which takes {stream.n_awaited:,} more. To learn from "
                "both at once, call fit on all the rows, or partial_fit from the start.",
                UserWarning,
                stacklevel=_USER,
            )
        if shortfall:
            warnings.warn(
                f"The solver stopped at max_iter with a relative error of {shortfall:.2g}. "
                "Raise max_iter or tol. The certificate is valid for the weights as they are.",
                ConvergenceWarning,
                stacklevel=_USER,
            )
        stage.end_stage()
        self._commit(vote, stream, columns)
        return self

    def _stream_classes(self, setup: FitSetup, classes: Any) -> Array:
        if classes is None:
            if not hasattr(self, "classes_"):
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return setup.classes(self.classes_, are_new=False)
        given = distinct_labels(check_target(classes, len(classes)))
        given = setup.classes(given, are_new=not hasattr(self, "classes_"))
        if hasattr(self, "classes_") and not np.array_equal(given, self.classes_):
            raise ValueError(
                f"classes={classes!r} is not the same as on the last call: {self.classes_!r}."
            )
        return given

    def _commit(self, vote: FittedVote, stream: Stream | None, columns: dict[str, Any]) -> None:
        """Replace all fitted state in one assignment, which not even Ctrl-C can split."""
        attributes = {
            "_vote": vote,
            "_stream": stream,
            "classes_": vote.classes,
            "weights_": vote.weights.copy(),
            "prior_": vote.prior.copy(),
            "kl_divergence_": kl_divergence(vote.weights, vote.prior),
            "c_bound_": vote.statistics.c_bound,
            "gibbs_risk_": vote.statistics.gibbs_risk,
            "disagreement_": vote.statistics.disagreement,
            "joint_error_": vote.statistics.joint_error,
            "objective_": vote.objective,
            "alpha_": vote.alpha,
            "n_iter_": vote.n_iter,
            "certificate_": vote.certificate,
        }
        self.__dict__ = self._unfitted_state() | columns | attributes

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows on which `predict` is right.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection
            Rows with the columns seen in `fit`. Those on Dask are scored where they are.
        y : array-like of shape (n_rows,)
            Their labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Weights for the mean.

        Returns
        -------
        float
            The accuracy.
        """
        if is_dask(X):
            return self._score_partitions(X, y, sample_weight)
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
        """Give the verdict, the claims, what a validator would measure, and the heaviest voters.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame, default=None
            New rows, to be held against the certificate as `check_certificate` does.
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
        return build_report(
            model=self,
            certificate=certificate,
            inner=self,
            X=X,
            y=y,
            groups=groups,
            monitor=monitor,
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and if `deep` those of the stumps or of listed members."""
        params: dict[str, Any] = super().get_params(deep)
        if deep:
            for key, value in implicit_params(self.voters).items():
                params[f"voters__{key}"] = value
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, such as ``voters__n_thresholds`` or ``voters__<name>__<parameter>``.

        A listed member also answers to ``<name>__<parameter>``, as in `VotingClassifier`.
        """
        voters = params.get("voters", self.voters)
        members = member_names(voters) - set(self.get_params(deep=False))
        nested = {}
        for key in list(params):
            if key.startswith("voters__"):
                nested[key.removeprefix("voters__")] = params.pop(key)
        for key in list(params):
            if key.split("__")[0] in members:
                nested[key] = params.pop(key)
        super().set_params(**params)
        if nested:
            self.voters = with_params(self.voters, nested)
        return self

    def get_metadata_routing(self) -> Any:
        """Return what the estimator requests, and what the members and steps in `voters` do."""
        with suppress(ValueError):  # bad voters are for `fit` to report
            consumers = choose_family(self.voters).consumers()
            if consumers:
                return router(self, consumers)
        return super().get_metadata_routing()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # These settings interpolate, or give up accuracy for something else.
        objective = find_objective(self.objective)
        tags.classifier_tags.poor_score = (
            not objective.is_penalised
            or self.max_voters is not None
            or (is_number(self.alpha) and self.alpha == 0)
        )
        with suppress(ValueError):  # bad voters are for `fit` to report
            family = choose_family(self.voters)
            tags.input_tags.allow_nan = family.accepts("allow_nan")
            tags.input_tags.sparse = family.accepts("sparse")
            is_binary = family.traits.binary_only or objective.binary_only
            is_binary = is_binary or self.scaling is not None
            tags.classifier_tags.multi_class = not is_binary
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = self._unfitted_state()
        if hasattr(self, "_vote"):
            # The lines of a stream's card will change, and it holds rows anyway.
            vote = self._vote.for_saving if self._stream is None else self._vote
            fitted = {"vote": vote, "stream": self._stream, "columns": self._columns()}
            state["fitted"] = pack(fitted)
        return sealed(state, state.get("fitted"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__, fitted = read_state(state)
        if fitted is None:
            return
        vote = fitted["vote"]
        stream = fitted["stream"]
        if stream is not None:
            stream.check_rows(vote.voters, len(vote.classes))
        self._commit(vote, stream, fitted["columns"])
