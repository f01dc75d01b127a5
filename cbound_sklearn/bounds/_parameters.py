"""The parameters and results that the bounds have in common."""

from .._utils import shared_parameters

_GLOSSARY = """
stats : VoteStatistics
    The vote's statistics on rows that the voters and the prior do not depend on.
kl : float, default=0.0
    KL(Q‖P).
delta : float in (0, 1], default=0.05
    The probability, over the draw of the rows, that the result fails for some Q.
unlabeled_disagreement : float, default=None
    The disagreement on unlabelled rows, used in place of that of `stats`.
n_unlabeled : int, default=None
    The number of those rows.
votes : array-like of shape (n_rows, n_voters)
    Each voter's output, in [-1, 1].
y : array-like of shape (n_rows,)
    Labels in {-1, 1}.
weights : array-like of shape (n_voters,), default=None
    Q, up to a factor. Uniform by default.
sample_weight : array-like of shape (n_rows,), default=None
    The rows' probabilities, up to a factor.
"""
documented = shared_parameters(_GLOSSARY)
documented_risk = shared_parameters(_GLOSSARY, "float\n    An upper bound on the vote's risk.")
documented_variance = shared_parameters(_GLOSSARY, "float\n    An upper bound on Var W, at most ¼.")
documented_interval = shared_parameters(
    _GLOSSARY, "low, high : float\n    Both ends hold together, and are rounded outward."
)
