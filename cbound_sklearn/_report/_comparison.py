"""Several models' certificates and the differences between them, as a table."""

import math
from itertools import combinations
from statistics import fmean
from typing import Any

import narwhals.stable.v2 as nw

from .._certificates._certificate import Certificate
from .._certificates._claims import Claim, CostClaim, ErrorClaim
from .._certificates._differences import COST, ERROR, is_higher_better, title_of
from .._certificates._metrics import METRICS
from .._certificates._sentences import backtest_name
from .._certificates._wording import amount, confidence, percent
from .._utils._checks import require_option
from ._html import as_html
from ._section import Grid, Section
from ._text import as_text


class Comparison:
    """What `compare` found. With probability 1 - `delta`, all of it holds together.

    Print it, display it in a notebook, call `to_frame`, or draw it with `plot.ComparisonDisplay`.

    Attributes
    ----------
    models : dict of str to CertifiedClassifier
        Each model as it was fitted. Its ``estimator_`` is the classifier itself.
    certificates : dict of str to Certificate
        The bounds on each one's error and on the metric. Each has its part of `delta`.
    metric : str
        What is compared.
    errors : dict of str to float
        The errors that were measured on the bound rows.
    delta : float
        The probability that any certificate or difference is false.
    """

    # One that was saved in format 3 does not say.
    metric: str = ERROR

    def __init__(
        self,
        models: dict[str, Any],
        limits: dict[tuple[str, str], float],
        delta: float,
        metric: str,
    ) -> None:
        self.models = models
        self._limits = limits
        self.delta = delta
        self.metric = metric
        self.certificates: dict[str, Certificate] = {n: m.certificate_ for n, m in models.items()}
        self.errors: dict[str, float] = {n: c.inputs["error"] for n, c in self.certificates.items()}

    def _claims(self, name: str) -> list[Claim]:
        """Return a model's claims about the metric, which is their mean."""
        certificate = self.certificates[name]
        if self.metric in METRICS:
            return list(certificate._metric_claims(self.metric))
        kind = CostClaim if self.metric == COST else ErrorClaim
        return [claim for claim in certificate._claims if isinstance(claim, kind)]

    @property
    def measured(self) -> dict[str, float]:
        """Each model's metric on the bound rows. It is NaN if they lack a class that it needs."""
        measured = {}
        for name, certificate in self.certificates.items():
            values = [claim.measured(certificate._grounds.counts) for claim in self._claims(name)]
            measured[name] = fmean(math.nan if value is None else value for value in values)
        return measured

    def _best_first(self) -> list[str]:
        measured = self.measured
        return sorted(measured, key=measured.__getitem__, reverse=is_higher_better(self.metric))

    def difference(self, first: str, second: str) -> tuple[float, float]:
        """Return the least and the most that the first model's metric minus the second's can be.

        Parameters
        ----------
        first, second : str
            The names of two models.

        Returns
        -------
        tuple of float
            The first is proved to be better if both are below 0 or, for the AUC, above 0. They
            say nothing if either model's certificate is withheld.
        """
        require_option("first", first, list(self.models))
        require_option("second", second, list(self.models))
        if first == second:
            return 0.0, 0.0
        return -self._limits[second, first], self._limits[first, second]

    def to_dict(self) -> dict[str, list[Any]]:
        """Return a line for each pair of models, as plain lists.

        Returns
        -------
        dict
            "first" and "second", with the one that did better first; "difference", as measured;
            "low" and "high", as from `difference`; and "proved", if the first is surely better.
        """
        measured = self.measured
        pairs = list(combinations(self._best_first(), 2))
        ends = [self.difference(*pair) for pair in pairs]
        if is_higher_better(self.metric):
            proved = [low > 0 for low, _ in ends]
        else:
            proved = [high < 0 for _, high in ends]
        return {
            "first": [first for first, _ in pairs],
            "second": [second for _, second in pairs],
            "difference": [measured[first] - measured[second] for first, second in pairs],
            "low": [low for low, _ in ends],
            "high": [high for _, high in ends],
            "proved": proved,
        }

    def to_frame(self, backend: Any = "pandas") -> Any:
        """Return the columns of `to_dict` as a data frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The library, which must be installed.

        Returns
        -------
        data frame
            A row for each pair of models.
        """
        return nw.from_dict(self.to_dict(), backend=backend).to_native()

    def _section(self) -> Section:
        certificate = next(iter(self.certificates.values()))
        unit = "groups" if certificate.inputs["grouped"] else "rows"
        scope = f"With {confidence(self.delta)}, all of this holds together on new rows like these."
        names = [backtest_name(each) for each in certificate.backtests]
        if names:
            scope += (
                f" Each limit also covers the backtest {' and that '.join(names)}. A backtest is "
                "an estimate, and no proof."
            )

        rows = f"the same {certificate.n_samples:,} {unit}"
        if self.metric == ERROR:
            text = f"The errors were measured on {rows}. Differences are in points of error."
        else:
            better = "Higher" if is_higher_better(self.metric) else "Lower"
            text = f"The {title_of(self.metric)} was measured on {rows}. {better} is better."
        reasons = [f"{name}: {c.withheld}" for name, c in self.certificates.items() if c.withheld]
        tables = [self._table_of_models(), self._table_of_pairs()]
        return Section("Comparison", paragraphs=[f"{scope} {text}"], items=reasons, tables=tables)

    def _table_of_models(self) -> Grid:
        is_floor = is_higher_better(self.metric)
        title = title_of(self.metric)
        side = "least" if is_floor else "most"
        lines = [("Model", title[0].upper() + title[1:], f"Certified at {side}")]
        measured = self.measured
        for name in self._best_first():
            bound = fmean(claim.value for claim in self._claims(name))
            if self.metric == ERROR:
                value = f"{measured[name]:.1%}"
                limit = percent(bound)
            else:
                value = f"{measured[name]:.{self._n_decimals}f}"
                limit = amount(bound, up=not is_floor)
            lines.append((name, value, "withheld" if self.certificates[name].withheld else limit))
        return lines

    @property
    def _n_decimals(self) -> int:
        """Costs may be on any scale, and get three digits for the widest of their limits."""
        if self.metric != COST:
            return 3
        widest = max(map(abs, self._limits.values())) or 1.0
        return max(2 - math.floor(math.log10(widest)), 0)

    def _table_of_pairs(self) -> Grid:
        scale = 10**self._n_decimals

        def written(value: float) -> str:
            if self.metric == ERROR:
                return f"{100 * value:+.1f}"
            return f"{value:+.{self._n_decimals}f}"

        lines = [("Difference", "Measured", "From", "To", "Proved")]
        for first, second, difference, low, high, is_proved in zip(
            *self.to_dict().values(), strict=True
        ):
            # Rounded outward, so that they stay true.
            start = written(math.floor(scale * low) / scale)
            stop = written(math.ceil(scale * high) / scale)
            verdict = "better" if is_proved else "no"
            lines.append((f"{first} minus {second}", written(difference), start, stop, verdict))
        return lines

    def __repr__(self) -> str:
        return as_text([self._section()])

    def _repr_html_(self) -> str:
        return as_html([self._section()], {})
