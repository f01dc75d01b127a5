"""The parameters that the questions to a fitted model have in common."""

from .._utils import shared_parameters

documented = shared_parameters("""
estimator : CBoundMajorityVote
    A fitted model.
X : array-like, sparse matrix or data frame
    Rows with the columns seen in `fit`.
y : array-like of shape (n_rows,)
    Their labels.
delta : float, default=None
    The failure probability; by default the one that the model was fitted with.
X_unlabeled : array-like, sparse matrix or data frame, default=None
    Rows from the same distribution that `fit` never saw. "lacasse3" and "prior_disagreement" need
    them, and "germain1" and Proposition 7 use them.
calibrated : bool, default=False
    Use the calibrated vote, which predicts the same and whose voters agree where the model is sure.
    The bounds of the C-bound family are far tighter for it. They need a holdout.
ax : matplotlib Axes, default=None
    Where to draw; by default a new figure.
""")
