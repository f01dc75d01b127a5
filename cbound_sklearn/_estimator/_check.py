"""Whether new rows are still consistent with a model's certificate."""

import warnings
from typing import Any

from .._certificates._wording import WARNING, warnings_in
from .._model._check import CertificateCheck, examine
from .._model._new_rows import NewRows
from .._utils import Table
from .._voters._training import through
from ._restate import Wanted, restate
from ._wrappers import find_owner


def check_certificate(
    model: Any, X: Table, y: Any = None, *, groups: Any = None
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

    Returns
    -------
    CertificateCheck
        A frozen result that prints as sentences. It has:

        - ``verdict``: "contradicted" if the labels refute a claim; else "degraded" if the model
          does measurably worse than on its bound rows; else "shifted" if the scores or the columns
          differ from those that were certified; else "consistent".
        - ``moved``: from the name of each column that moved beyond chance to the size of its move,
          the largest first. The size is the change in the share of rows up to a value, or at a
          level.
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
    certificate = restate(model, None, None, Wanted(False, None, None))
    owner, around = find_owner(model)
    rows = NewRows.read(owner, through(around.steps, X), y, groups)
    if (check := examine(rows, certificate).check) is None:
        raise ValueError(
            "There is nothing to compare these rows with: the model had too few rows to set any "
            "aside, or is of format 1, which can be checked only with labels."
        )
    for note in warnings_in(check.notes):
        warnings.warn(note.removeprefix(WARNING), UserWarning, stacklevel=2)
    return check
