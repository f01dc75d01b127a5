"""Whether new rows are still consistent with a model's certificate: once, or batch after batch."""

import warnings
from copy import deepcopy
from functools import cached_property
from threading import Lock
from typing import Any, Self

from .._certificates._certificate import Certificate
from .._certificates._wording import WARNING, warnings_in
from .._fit._identity import check_certificate_of, model_digest
from .._monitoring._check import CertificateCheck, examine, limits, warnings_about
from .._monitoring._histograms import COLUMNS
from .._monitoring._ledger import Ledger
from .._monitoring._new_rows import NewRows
from .._monitoring._reference import Reference
from .._monitoring._verdicts import CONSISTENT
from .._report._monitor_state import MonitorState
from .._utils._arrays import Table
from .._utils._checks import check_delta
from .._utils._saving import pack, sealed
from .._voters._introspection import innermost, steps_of
from ._fresh_rows import RequestedClaims
from ._migration import read_ledger
from ._restating import restate


def check_certificate(
    model: Any,
    X: Table,
    y: Any = None,
    *,
    groups: Any = None,
    certificate: Certificate | None = None,
) -> CertificateCheck:
    """Tell whether new rows, with or without labels, are still consistent with the certificate.

    If the rows come from the certificate's source and its claims are true, the verdict is
    "consistent" in all but a share δ of calls. That verdict is no proof: few rows show little. For
    checks that are repeated, use a `Monitor`.

    Parameters
    ----------
    model : fitted CertifiedClassifier or CBoundMajorityVote
        Or a Pipeline or search that `certify` accepts. The columns of a Pipeline are compared as
        they come out of its steps.
    X : array-like, sparse matrix, data frame or texts
        Independent rows that the model has not seen.
    y : array-like of shape (n_rows,), default=None
        Their labels, with None or NaN for those that are not known.
    groups : array-like of shape (n_rows,), default=None
        Marks rows that are not independent.
    certificate : Certificate, default=None
        One that `certify` gave for this model, such as on fresh rows. Its claims are then checked,
        and new rows are compared with its rows. By default it is the model's own.

    Returns
    -------
    CertificateCheck
        A frozen result that prints as sentences. It has:

        - ``verdict``: "contradicted" if the labels refute a claim; else "degraded" if the model
          does measurably worse than on its bound rows; else "shifted" if the scores or the columns
          differ from those that were certified; else "consistent".
        - ``moved``: from the name of each column that moved beyond chance to the size of its move,
          the largest first. The size is the change in the share of rows up to a value, or in a
          category.
        - ``moved_dates``: the same for dates that have moved on, which is expected and no alarm.
        - ``score_shift``: the same for the model's scores and predictions, or None if they stayed.
        - ``error``, on the ``n_labels`` rows that have a label, and ``n_samples``.
        - ``findings`` and ``notes``: what was found, and what could not be compared.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from cbound_sklearn import CertifiedClassifier, check_certificate
    >>> X, y = make_classification(6000, random_state=0)
    >>> model = CertifiedClassifier(random_state=0).fit(X[:4000], y[:4000])
    >>> check_certificate(model, X[4000:], y[4000:]).verdict
    'consistent'
    >>> X[:, 3] += 1
    >>> check = check_certificate(model, X[4000:])
    >>> check.verdict, list(check.moved)
    ('shifted', ['x3'])
    """
    certificate = _certificate_to_watch(model, certificate)
    rows = NewRows.read(innermost(model), X, y, groups, steps=steps_of(model))
    check = examine(rows, certificate).check
    if check is None:
        raise ValueError(
            "There is nothing to compare these rows with: the model had too few rows to set any "
            "aside, or kept no counts of them and can be checked only with labels."
        )
    for note in warnings_in(check.notes):
        warnings.warn(note.removeprefix(WARNING), UserWarning, stacklevel=2)
    return check


def _certificate_to_watch(model: Any, given: Certificate | None) -> Certificate:
    if given is None:
        return restate(model, None, None, RequestedClaims())
    if model_digest(model) is None:
        raise ValueError(
            f"{type(model).__name__} cannot be watched: it must be a CertifiedClassifier, a "
            "CBoundMajorityVote, or a Pipeline or search that ends in one. Fit "
            "CertifiedClassifier(FrozenEstimator(model)) on fresh rows, and watch that."
        )
    check_certificate_of(model, given)
    return given


class Monitor:
    """Hold each batch of new rows against a model's certificate, for as long as you like.

    If the rows come from the certificate's source and its claims are true, the chance of *ever*
    raising an alarm is at most `delta`. An alarm then stays. If the model was backtested along
    time, the monitor allows for how days differ: a weekday or one bad day is no alarm. Threads may
    share it, and it can be pickled between updates. It keeps a copy of the model, counts and
    hashes, and no rows.

    Parameters
    ----------
    model : fitted CertifiedClassifier or CBoundMajorityVote
        Or a Pipeline or search that `certify` accepts.
    delta : float, default=0.05
        The probability of any false alarm, beyond that of the certificate being false.
    certificate : Certificate, default=None
        One that `certify` gave for this model, such as on fresh rows. Its claims are then watched,
        and new rows are compared with its rows. By default it is the model's own.

    Attributes
    ----------
    model : classifier
        A copy of the model, which fitting the original again does not change.
    certificate : Certificate
        The claims that are watched.

    See Also
    --------
    check_certificate : One check, of one batch.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from cbound_sklearn import CBoundMajorityVote, Monitor
    >>> X, y = make_classification(6000, random_state=0)
    >>> watch = Monitor(CBoundMajorityVote(random_state=0).fit(X[:4000], y[:4000]))
    >>> watch.update(X[4000:5000]).update(X[4000:5000], y[4000:5000]).verdict
    'consistent'
    >>> watch.update(X[5000:], y[:1000]).verdict
    'contradicted'
    """

    def __init__(
        self, model: Any, delta: float = 0.05, *, certificate: Certificate | None = None
    ) -> None:
        delta = check_delta(delta)
        self.certificate = _certificate_to_watch(model, certificate)
        if not self.certificate.n_samples:
            raise ValueError(
                "There is nothing to compare new rows with: the model had too few rows to set any "
                "aside."
            )
        self.model = deepcopy(model)
        self._ledger = Ledger.start(self._reference, delta)
        self._updating = Lock()

    @cached_property
    def _reference(self) -> Reference:
        return Reference(innermost(self.model), self.certificate)

    @cached_property
    def _steps(self) -> list[Any]:
        return steps_of(self.model)

    def update(
        self,
        X: Table,
        y: Any = None,
        *,
        groups: Any = None,
        period: Any = None,
        ids: Any = None,
        time: Any = None,
    ) -> Self:
        """Add a batch of rows. If it fails, the monitor is unchanged.

        A row counts once, however often it is sent, and so does its label. So windows may overlap,
        and rows may come again when their labels are known.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or texts
            Rows that the model was not fitted on.
        y : array-like of shape (n_rows,), default=None
            Their labels, with None or NaN for those that are not known. Which are known must not
            depend on the rows or on their labels.
        groups : array-like of shape (n_rows,), default=None
            Marks rows that are not independent. A group's rows and labels must come in one update.
        period : str, default=None
            A name for this line of the history, such as the month.
        ids : array-like of shape (n_rows,), default=None
            A name for each row, such as the number of an application, by which it is known when it
            comes again. Without them a row is known by its values, if rows seldom look alike.
        time : array-like of shape (n_rows,), default=None
            When each row happened, if `fit` was given the times apart from X. Without them, such a
            model takes each update for one day.

        Returns
        -------
        self
            The updated monitor.
        """
        rows = NewRows.read(self._reference.model, X, y, groups, steps=self._steps, time=time)
        name = None if period is None else str(period)
        for note in warnings_about(rows, self.certificate):
            warnings.warn(note.removeprefix(WARNING), UserWarning, stacklevel=2)
        with self._updating:
            self._ledger = self._ledger.updated(rows, self._reference, name, ids)
        return self

    @property
    def delta(self) -> float:
        """The probability of any false alarm."""
        return self._ledger.delta

    @property
    def verdict(self) -> str:
        """The worst so far of "consistent", "shifted", "degraded" and "contradicted"."""
        return self._ledger.verdict

    @property
    def history(self) -> list[dict[str, Any]]:
        """A dict for each update, which ``pandas.DataFrame`` takes as a table.

        The keys are "update", counted from 1; "period"; "n_rows"; "n_labels", those that were new;
        "verdict", as it then stood; "error", on those labels; "score_psi", the population stability
        index of the score; and a "psi_<name>" for each column. What is not known is None.
        """
        return [dict(line) for line in self._ledger.history]

    @property
    def findings(self) -> list[str]:
        """What raised each alarm, and at which update, with the worst kind first."""
        return self._state().findings

    @property
    def moved(self) -> dict[str, int]:
        """For each column that has moved beyond chance, the update that showed it."""
        alarms = (a for a in self._ledger.alarms if a.kind == COLUMNS and a.verdict != CONSISTENT)
        return {alarm.name: alarm.update for alarm in alarms}

    @property
    def moved_dates(self) -> dict[str, int]:
        """The same for columns of dates that have moved on, which is no alarm."""
        alarms = (a for a in self._ledger.alarms if a.kind == COLUMNS and a.verdict == CONSISTENT)
        return {alarm.name: alarm.update for alarm in alarms}

    def _state(self) -> MonitorState:
        has_labels = any(line["n_labels"] for line in self._ledger.history)
        notes = limits(self._reference, list(self.moved_dates), has_labels=has_labels)
        return MonitorState(self._ledger, self.certificate, notes)

    def __repr__(self) -> str:
        return self._state().text()

    def _repr_html_(self) -> str:
        return self._state().html()

    def __getstate__(self) -> dict[str, Any]:
        state = {"model": self.model, "certificate": self.certificate, "ledger": pack(self._ledger)}
        return sealed(state, state["ledger"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._ledger = read_ledger(state)
        self.model = state["model"]
        self.certificate = state["certificate"]
        self._updating = Lock()
