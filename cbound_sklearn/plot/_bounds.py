"""Every bound of a model beside what was measured."""

from collections.abc import Mapping
from typing import Any, Self

from .._certificates._certificate import Certificate
from .._certificates._sentences import backtest_name
from .._certificates._wording import confidence, percent
from .._utils._arrays import Table
from ._drawing import (
    AS_TEXT,
    BLUE,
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
    one_line,
    open_frame,
)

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
