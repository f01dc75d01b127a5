"""A scikit-learn majority vote that minimises the C-bound and certifies its own error rate."""

from . import bounds
from ._certificates._certificate import Certificate
from ._estimator._certify import certify
from ._estimator._classifier import CBoundMajorityVote
from ._utils._version import __version__ as __version__
from ._voters._kernels import KernelVoters
from ._voters._stumps import Stumps
from .bounds._statistics import VoteStatistics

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
