"""Pictures of the C-bound: the margins, the named bounds, and both along boosting rounds."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from .._certificates._certificate import Certificate
from .._certificates._guards import TRAINING_ROWS
from .._certificates._sentences import backtest_name
from .._certificates._wording import confidence, percent
from .._data._dask_pairing import in_memory
from .._data._inputs import check_target
from .._data._labels import encode_labels
from .._linear._matrices import leads
from .._linear._statistics import moment_sums, statistics_from_sums, votes_for_label
from .._utils._arrays import Array, Table
from .._utils._checks import check_delta
from .._voters._traces import show_training_rows, traces
from ..bounds import binomial, first_order, germain2, higher_order, lacasse1, lacasse2
from ..bounds._c_bound import TIE_WIDTH
from ..bounds._statistics import VoteStatistics
from ._drawing import (
    AS_TEXT,
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    Axes,
    axes_or_new,
    calibrated_bounds,
    error_rate,
    fitted_vote,
    fold_vacuous,
    has_rows,
    legend,
    one_line,
    open_frame,
)

# --- The distribution of the margins.

_BINS_A_SIDE = 15
_MOST_DRAWN_STEPS = 1000


class MarginDisplay:
    """The distribution of a vote's margins, with its Gibbs risk and C-bound marked.

    The curve is the share of rows at or below each margin, so its height at 0 is the vote's error,
    ties included. The C-bound caps that height. All values are empirical: none is a guarantee.

    Parameters
    ----------
    margins : array-like of shape (n_rows,)
        Each row's margin, in [-1, 1].
    statistics : VoteStatistics
        The vote's statistics on the same rows.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    _size = (7.0, 4.2)

    def __init__(self, margins: ArrayLike, statistics: VoteStatistics) -> None:
        self.margins = margins
        self.statistics = statistics

    @classmethod
    def from_estimator(cls, estimator: Any, X: Table, y: Any, *, ax: Axes | None = None) -> Self:
        """Measure a model's margins and draw them.

        Parameters
        ----------
        estimator : CBoundMajorityVote
            A fitted model.
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_rows,)
            Their labels.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MarginDisplay
            The display, drawn.
        """
        fitted_vote(estimator)
        X, y = in_memory(X, y)
        return cls(estimator.margins(X, y), estimator.statistics(X, y)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the margins.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        MarginDisplay
            This display.
        """
        margins = np.asarray(self.margins, dtype=np.float64)
        statistics = self.statistics
        if margins.ndim != 1 or not margins.size or not np.isfinite(margins).all():
            raise ValueError("margins must be a non-empty 1-D array of finite numbers.")
        margins = np.sort(margins)
        ax = axes_or_new(ax, self._size)

        # Stump votes stay close to 0, so the axis follows the data and not [-1, 1].
        reach = np.abs(margins).max() or 1.0
        edges = reach * (np.arange(-_BINS_A_SIDE - 1, _BINS_A_SIDE + 1) / _BINS_A_SIDE)
        # Bins are closed on the right, so that a tie falls among the errors.
        shares = np.diff(np.searchsorted(margins, edges, side="right")) / len(margins)
        colours = [RED if edge < 0 else SKY for edge in edges[:-1]]
        ax.bar(edges[:-1], shares, np.diff(edges), align="edge", color=colours, alpha=0.6)

        steps = np.union1d(margins[:: 1 + len(margins) // _MOST_DRAWN_STEPS], [edges[0], 0, reach])
        below = np.searchsorted(margins, steps, side="right") / len(margins)
        ax.step(steps, below, where="post", color=BLUE, label="share at or below the margin")

        error = np.mean(margins <= 0)
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.plot([0], [error], "o", color=RED, clip_on=False, label=f"wrong or tied: {error:.1%}")
        for name, value, colour, dashes in (
            ("C-bound", statistics.c_bound, ORANGE, "--"),
            ("Gibbs risk", statistics.gibbs_risk, GREEN, "-."),
        ):
            ax.axhline(value, color=colour, linestyle=dashes, label=f"{name}: {value:.1%}")

        ax.set(xlabel="Margin (positive where the vote is right)", ylabel="Share of rows")
        ax.set_ylim(0, 1.02)
        ax.set_title(f"Margins on {len(margins):,} rows (empirical, no guarantee)")
        ax.legend(loc="upper left", fontsize="small", edgecolor="none")
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


# --- Every bound of a model beside what was measured.

_Group = tuple[str, Mapping[str, float], str]


class BoundsDisplay:
    """A model's certificate and named bounds, set apart from its empirical values.

    Each named bound holds alone. Their minimum does not hold at the same confidence, which is why
    the certificate can be larger than the shortest bar. Bounds of 100% share one bar.

    Parameters
    ----------
    bounds : dict of str to float
        Upper bounds on the error, by name, each at the certificate's δ.
    empirical : dict of str to float
        Measured values, by name.
    certificate : Certificate, default=None
        The model's certificate.
    calibrated : dict of str to float, default=None
        The bounds of the calibrated vote, by name.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    def __init__(
        self,
        bounds: Mapping[str, float],
        empirical: Mapping[str, float],
        *,
        certificate: Certificate | None = None,
        calibrated: Mapping[str, float] | None = None,
    ) -> None:
        self.bounds = bounds
        self.empirical = empirical
        self.certificate = certificate
        self.calibrated = calibrated

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Table | None = None,
        y: Any = None,
        *,
        X_unlabeled: Table | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Compute a model's bounds and draw them.

        Parameters
        ----------
        estimator : CBoundMajorityVote
            A fitted model. With ``certification=None`` there are only empirical values.
        X : array-like, sparse matrix or data frame, default=None
            Rows for the empirical values; by default they are those of `fit`. The bounds never
            use these rows.
        y : array-like of shape (n_rows,), default=None
            Their labels.
        X_unlabeled : array-like, sparse matrix or data frame, default=None
            Rows from the same distribution that `fit` never saw. "lacasse3" and
            "prior_disagreement" need them, and "germain1" and Proposition 7 use them.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BoundsDisplay
            The display, drawn.
        """
        return cls._compute(estimator, X, y, X_unlabeled).plot(ax)

    @classmethod
    def _compute(
        cls, estimator: Any, X: Table | None, y: Any, X_unlabeled: Table | None = None
    ) -> Self:
        vote = fitted_vote(estimator)
        certificate = vote.certificate
        statistics = vote.statistics
        empirical = {}
        where = " in fit"
        if has_rows(X, y):
            statistics = estimator.statistics(X, y)
            where = ""
            empirical[f"error on {statistics.n_samples:,} rows"] = error_rate(estimator, X, y)
        elif certificate is not None and certificate.n_samples:
            empirical["error on the bound rows"] = certificate.inputs["error"]
        empirical[f"C-bound{where}"] = statistics.c_bound
        empirical[f"Gibbs risk{where}"] = statistics.gibbs_risk
        bounds = {} if certificate is None else estimator.pac_bounds(X_unlabeled=X_unlabeled)
        calibrated = calibrated_bounds(estimator, X_unlabeled)
        return cls(bounds, empirical, certificate=certificate, calibrated=calibrated)

    def _guarantees(self) -> list[_Group]:
        groups: list[_Group] = []
        certificate = self.certificate
        if certificate is not None:
            heading = f"Certificate: the guarantee, at {confidence(certificate.delta)}"
            if certificate.withheld:
                heading = "Certificate: withheld"
            groups.append((heading, {certificate.method: certificate.proved_bound}, BLUE))
            if certificate.backtests and not certificate.withheld:
                backtested = {backtest_name(each): each.bound for each in certificate.backtests}
                groups.append(("Backtested: estimates, to plan with", backtested, RED))
        for heading, bounds in (
            ("Named bounds: each holds alone, their minimum does not", self.bounds),
            ("Named bounds of the calibrated vote, which predicts the same", self.calibrated),
        ):
            if bounds:
                shown, vacuous = fold_vacuous(bounds)
                if len(vacuous) > 1:
                    name = f"{len(vacuous)} that say nothing"
                else:
                    name = "".join(vacuous)
                groups.append((heading, shown | ({name: 1.0} if vacuous else {}), SKY))
        return groups

    @property
    def _size(self) -> tuple[float, float]:
        n_lines = sum(len(values) + 1.5 for _, values, _ in self._guarantees())
        return 7.0, 1.1 + 0.22 * (n_lines + len(self.empirical))

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw guarantees as bars and empirical values as points.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BoundsDisplay
            This display.
        """
        ax = axes_or_new(ax, self._size)
        names: dict[float, str] = {}
        row = 0.0

        def write(text: str, x: float, y: float, **style: Any) -> None:
            ax.annotate(
                text, (x, y), (6, 0), textcoords="offset points", va="center", size="small", **style
            )

        for heading, values, colour in self._guarantees():
            write(heading, 0, row, weight="bold")
            for name, value in values.items():
                row += 1
                names[row] = name
                shown = percent(value)
                ax.barh(row, value, 0.7, color=colour, alpha=0.3 if shown == "100%" else 1)
                write(shown, value, row)
            row += 1.5
        if self.empirical:
            top = row - 0.65
            write("Empirical values: measured, not guaranteed", 0, row, weight="bold")
            for name, value in self.empirical.items():
                row += 1
                names[row] = name
                ax.plot([value], [row], "D", color=ORANGE, clip_on=False)
                write(f"{value:.1%}", value, row)
            ax.axhspan(top, row + 0.7, color=ORANGE, alpha=0.12, linewidth=0)

        ax.set_yticks(list(names), [one_line(name, 32) for name in names.values()], **AS_TEXT)
        ax.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
        ax.tick_params(labelsize="small")
        ax.tick_params(axis="y", length=0)
        ax.set(xlim=(0, 1.1), ylim=(row + 0.7, -0.7), xlabel="Error rate")
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


# --- Bounds against boosting rounds.


class BoostingCurveDisplay:
    """Bounds and empirical values against the number of boosting rounds.

    Each point of a bound holds alone. To pick a round by looking at one curve, divide δ by the
    number of rounds; to pick among curves, divide it by their number too.

    Parameters
    ----------
    rounds : array-like of shape (n_rounds,)
        The rounds.
    bounds : dict of str to array-like of shape (n_rounds,)
        Guarantees by name, drawn as solid lines.
    empirical : dict of str to array-like of shape (n_rounds,)
        Measured values by name, drawn as broken grey lines.
    delta : float, default=0.05
        The δ at which `bounds` were computed, for the title.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    def __init__(
        self,
        rounds: ArrayLike,
        bounds: Mapping[str, ArrayLike],
        empirical: Mapping[str, ArrayLike],
        *,
        delta: float = 0.05,
    ) -> None:
        self.rounds = rounds
        self.bounds = bounds
        self.empirical = empirical
        self.delta = delta

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Table, y: Any, *, delta: float = 0.05, ax: Axes | None = None
    ) -> Self:
        """Bound an AdaBoost's error after each round, from fresh rows, and draw the curves.

        The ensemble's weights serve as the prior, so KL = 0. That is valid only on rows that had
        no part in fitting or choosing it: on its training rows the bounds are false.

        Parameters
        ----------
        estimator : AdaBoostClassifier
            A fitted ensemble.
        X : array-like, sparse matrix or data frame
            Independent rows that it never saw.
        y : array-like of shape (n_rows,)
            Their labels.
        delta : float, default=0.05
            The probability that any one given point is false.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BoostingCurveDisplay
            The display, drawn, with the bounds "first_order", "lacasse1", "lacasse2", "germain2",
            "higher_order", "binomial" and "lacasse2, calibrated". The last is that of the vote
            whose log-odds are the members' summed weights. A tie counts as an error.
        """
        if not isinstance(estimator, AdaBoostClassifier):
            raise TypeError(
                f"estimator must be an AdaBoostClassifier; got {type(estimator).__name__}. For "
                "another booster, pass your own curves to the constructor."
            )
        check_is_fitted(estimator)
        check_delta(delta)
        X, y = in_memory(X, y)
        X = validate_data(estimator, X, reset=False, accept_sparse="csr", dtype=None)
        labels = encode_labels(check_target(y, X.shape[0]), estimator.classes_)
        points = [_measure(totals, labels, delta) for totals in _staged_totals(estimator, X)]
        by_round, measured_by_round = zip(*points, strict=True)
        bounds = _as_curves(by_round)
        empirical = _as_curves(measured_by_round)
        if show_training_rows(traces(estimator, X)):
            warnings.warn(f"The bounds are withheld. {TRAINING_ROWS}", UserWarning, stacklevel=2)
            bounds = {name: np.ones(len(points)) for name in bounds}
        return cls(np.arange(1, len(points) + 1), bounds, empirical, delta=delta).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BoostingCurveDisplay
            This display.
        """
        rounds = np.asarray(self.rounds)
        for name, values in (*self.bounds.items(), *self.empirical.items()):
            if np.shape(values) != rounds.shape:
                raise ValueError(
                    f"The curve {name!r} has shape {np.shape(values)}, and rounds {rounds.shape}."
                )
        ax = axes_or_new(ax, (7.0, 5.0))
        marker = "o" if rounds.size == 1 else ""  # AdaBoost stops at once on separable rows
        lines = []
        colours = cycle([*COLOURS, "black"])
        for values, colour in zip(self.bounds.values(), colours, strict=False):
            lines += ax.plot(rounds, values, color=colour, marker=marker)
        for values, dashes in zip(self.empirical.values(), cycle(["--", ":", "-."])):
            lines += ax.plot(rounds, values, color=GREY, linestyle=dashes, marker=marker)
        labels = [one_line(name, 32) for name in self.bounds]
        labels += [f"{one_line(name, 32)} (empirical)" for name in self.empirical]
        legend(ax, lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=3)

        ax.set(xlabel="Boosting round", ylabel="Error rate")
        ax.set_ylim(bottom=0)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        title = f"Each point of a solid line holds alone, at {confidence(self.delta)}"
        ax.set_title(title, size="medium")
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _staged_totals(ensemble: Any, X: Table) -> Iterator[Array]:
    """Yield the weight that the members so far give to each class."""
    classes = ensemble.classes_
    rows = np.arange(X.shape[0])
    totals = np.zeros((len(rows), len(classes)))
    # AdaBoost that stops early keeps more weights than members.
    for member, weight in zip(ensemble.estimators_, ensemble.estimator_weights_, strict=False):
        totals[rows, encode_labels(np.asarray(member.predict(X)), classes)] += weight
        yield totals


def _as_curves(by_round: Sequence[dict[str, float]]) -> dict[str, Array]:
    return {name: np.array([values[name] for values in by_round]) for name in by_round[0]}


def _centred(shares: Array) -> Array:
    if shares.shape[1] == 2:
        return np.diff(shares)
    return shares - 1 / shares.shape[1]


def _measure(
    totals: Array, labels: Array, delta: float
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the bounds and the empirical values of one round."""
    n_rows, n_classes = totals.shape
    vote = _centred(totals / totals.sum(axis=1, keepdims=True))
    statistics = statistics_from_sums(moment_sums(vote, labels, None), n_rows, n_classes)
    calibrated_vote = _centred(softmax(totals, axis=1))
    calibrated = statistics_from_sums(moment_sums(calibrated_vote, labels, None), n_rows, n_classes)
    n_errors = int((leads(vote, labels).min(axis=1) <= TIE_WIDTH).sum())
    bounds = {
        "first_order": first_order(statistics, delta=delta),
        "lacasse1": lacasse1(statistics, delta=delta),
        "lacasse2": lacasse2(statistics, delta=delta),
        "germain2": germain2(statistics, delta=delta),
        "higher_order": higher_order(
            1 - 1 / n_classes - votes_for_label(vote, labels), delta=delta
        ),
        "binomial": binomial(n_errors, n_rows, delta=delta),
        "lacasse2, calibrated": lacasse2(calibrated, delta=delta),
    }
    empirical = {
        "error": n_errors / n_rows,
        "C-bound": statistics.c_bound,
        "Gibbs risk": statistics.gibbs_risk,
    }
    return bounds, empirical
