"""The error by period in a backtest along time."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._certificates._backtests._trial import ALONG_TIME
from .._certificates._certificate import Certificate
from .._certificates._sentences import backtest_name
from .._voters._introspection import innermost
from ._drawing import AS_TEXT, BLUE, GREY, RED, Axes, axes_or_new, legend, one_line, open_frame


class BacktestDisplay:
    """The error in each later period, under the backtested bound and beside the proved one.

    Parameters
    ----------
    periods : list of str
        The name of each period, in order.
    errors : array-like of shape (n_periods,)
        The error that was measured in each.
    bound : float, default=None
        The backtested bound for the next period, drawn as a solid line.
    proved_bound : float, default=None
        The bound for a random row of the past, drawn as a dashed line.
    title : str, default="Backtest"
        The title of the picture.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    """

    _size = (7.5, 4.0)

    def __init__(
        self,
        periods: Sequence[str],
        errors: ArrayLike,
        *,
        bound: float | None = None,
        proved_bound: float | None = None,
        title: str = "Backtest",
    ) -> None:
        self.periods = periods
        self.errors = errors
        self.bound = bound
        self.proved_bound = proved_bound
        self.title = title

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw the backtest of a model's own certificate.

        Parameters
        ----------
        estimator : CBoundMajorityVote or CertifiedClassifier
            A fitted model that was backtested along time, or a Pipeline or search that ends in one.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BacktestDisplay
            The display, drawn.
        """
        certificate = getattr(innermost(estimator), "certificate_", None)
        if certificate is None:
            raise ValueError(f"{type(estimator).__name__} has no certificate_ to draw.")
        return cls.from_certificate(certificate, ax=ax)

    @classmethod
    def from_certificate(cls, certificate: Certificate, *, ax: Axes | None = None) -> Self:
        """Draw the backtest of any certificate, such as one from fresh rows.

        Parameters
        ----------
        certificate : Certificate
            One that has a backtest along time.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BacktestDisplay
            The display, drawn.
        """
        if not isinstance(certificate, Certificate):
            raise TypeError(f"certificate must be a Certificate; got {type(certificate).__name__}.")
        display = cls._compute(certificate)
        if display is None:
            raise ValueError(
                "There is nothing to draw: the certificate has no backtest along time. Pass time= "
                "to fit or to certify."
            )
        return display.plot(ax)

    @classmethod
    def _compute(cls, certificate: Certificate) -> Self | None:
        backtest = next((each for each in certificate.backtests if each.kind == ALONG_TIME), None)
        if backtest is None:
            return None
        title = f"Backtest {backtest_name(backtest)}"
        if certificate.withheld:
            return cls(backtest.blocks, backtest.errors, title=f"{title}; certificate withheld")
        return cls(
            backtest.blocks,
            backtest.errors,
            bound=backtest.bound,
            proved_bound=certificate.proved_bound,
            title=title,
        )

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw a bar for each period.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        BacktestDisplay
            This display.
        """
        ax = axes_or_new(ax, self._size)
        places = np.arange(len(self.periods))
        handles: list[Any] = [ax.bar(places, 100 * np.asarray(self.errors), 0.6, color=BLUE)]
        labels = ["measured"]
        if self.bound is not None:
            handles.append(ax.axhline(100 * self.bound, color=RED))
            labels.append("next period, backtested")
        if self.proved_bound is not None:
            handles.append(ax.axhline(100 * self.proved_bound, color=GREY, linestyle="--"))
            labels.append("a random row, proved")

        starts = [one_line(name.partition(" to ")[0], 20) for name in self.periods]
        ax.set_xticks(places, starts, rotation=30, ha="right", **AS_TEXT)
        ax.set(xlabel="Start of the period", ylabel="Error, %", ylim=(0, 1.2 * ax.get_ylim()[1]))
        ax.set_title(one_line(self.title, 72), size="medium", **AS_TEXT)
        legend(ax, handles, labels, loc="upper left", ncols=3)
        open_frame(ax)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
