"""Several models' certificates and the differences between their errors, as a table."""

import math
from itertools import combinations
from typing import Any

import narwhals.stable.v2 as nw

from .._certificates._certificate import Certificate
from .._certificates._sentences import backtest_name
from .._certificates._wording import confidence, percent
from .._utils import require_option
from ._rendering import Section, as_html, as_text


class Comparison:
    """What `compare` found. With probability 1 - `delta`, all of it holds together.

    Print it, display it in a notebook, call `to_frame`, or draw it with `plot.ComparisonDisplay`.

    Attributes
    ----------
    models : dict of str to CertifiedClassifier
        Each model as it was fitted. Its ``estimator_`` is the classifier itself.
    certificates : dict of str to Certificate
        The bound on each one's error. Each has its part of `delta`.
    errors : dict of str to float
        The errors that were measured on the bound rows.
    delta : float
        The probability that any certificate or difference is false.
    """

    def __init__(
        self, models: dict[str, Any], limits: dict[tuple[str, str], float], delta: float
    ) -> None:
        self.models, self._limits, self.delta = models, limits, delta
        self.certificates: dict[str, Certificate] = {n: m.certificate_ for n, m in models.items()}
        self.errors: dict[str, float] = {n: c.inputs["error"] for n, c in self.certificates.items()}

    def difference(self, first: str, second: str) -> tuple[float, float]:
        """Return the least and the most that the first model's error minus the second's can be.

        Parameters
        ----------
        first, second : str
            The names of two models.

        Returns
        -------
        tuple of float
            If both are below 0, the first is proved to be better. They are -1 and 1 if either
            model's certificate is withheld.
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
            "first" and "second", with the one that erred less first; "difference", as measured;
            "low" and "high", as from `difference`; and "proved", if the first is surely better.
        """
        pairs = list(combinations(sorted(self.models, key=self.errors.__getitem__), 2))
        ends = [self.difference(*pair) for pair in pairs]
        return {
            "first": [first for first, _ in pairs],
            "second": [second for _, second in pairs],
            "difference": [self.errors[first] - self.errors[second] for first, second in pairs],
            "low": [low for low, _ in ends],
            "high": [high for _, high in ends],
            "proved": [high < 0 for _, high in ends],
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
        if names := [backtest_name(each) for each in certificate.backtests]:
            scope += (
                f" Each limit also covers the backtest {' and that '.join(names)}. A backtest is "
                "an estimate, and no proof."
            )
        text = (
            f"{scope} The errors were measured on the same {certificate.n_samples:,} {unit}. "
            "Differences are in points of error."
        )
        models = [("Model", "Error", "Certified at most")]
        for name in sorted(self.models, key=self.errors.__getitem__):
            own = self.certificates[name]
            bound = "withheld" if own.withheld else percent(own.bound)
            models.append((name, f"{self.errors[name]:.1%}", bound))
        pairs = [("Difference", "Measured", "From", "To", "Proved")]
        for first, second, gap, low, high, is_proved in zip(*self.to_dict().values(), strict=True):
            ends = (f"{end / 10:+.1f}" for end in (math.floor(1e3 * low), math.ceil(1e3 * high)))
            verdict = "better" if is_proved else "no"
            pairs.append((f"{first} minus {second}", f"{100 * gap:+.1f}", *ends, verdict))  # type: ignore[arg-type]
        reasons = [f"{name}: {c.withheld}" for name, c in self.certificates.items() if c.withheld]
        return Section("Comparison", paragraphs=[text], items=reasons, tables=[models, pairs])

    def __repr__(self) -> str:
        return as_text([self._section()])

    def _repr_html_(self) -> str:
        return as_html([self._section()], {})
