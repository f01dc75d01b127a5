"""A scikit-learn majority vote that minimises the C-bound and certifies its own error rate."""

from . import bounds
from ._certificate import Certificate
from ._certify import certify
from ._estimator import CBoundMajorityVote
from ._statistics import VoteStatistics
from .voters._kernels import KernelVoters
from .voters._stumps import Stumps

__version__ = "0.1.0"
__all__ = [
    "CBoundMajorityVote",
    "Certificate",
    "KernelVoters",
    "Stumps",
    "VoteStatistics",
    "bounds",
    "certify",
]

# Saved files name classes by module. This is the one address that will never change.
for _public in (CBoundMajorityVote, Certificate, KernelVoters, Stumps, VoteStatistics):
    _public.__module__ = __name__
del _public
