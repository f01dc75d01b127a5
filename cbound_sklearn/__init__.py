"""A scikit-learn majority vote that minimises the C-bound and certifies its own error rate."""

from . import bounds, export
from ._certificates._certificate import Certificate
from ._estimators._certified import CertifiedClassifier
from ._estimators._certify import certify
from ._estimators._classifier import CBoundMajorityVote
from ._estimators._compare import compare
from ._estimators._monitor import Monitor, check_certificate
from ._tables._scale import PointScale
from ._utils import __version__ as __version__
from ._voters._kernels import KernelVoters
from ._voters._precomputed import Precomputed
from ._voters._stumps import Stumps
from ._voters._trees import Trees
from .bounds._statistics import VoteStatistics

__all__ = [
    "CBoundMajorityVote",
    "Certificate",
    "CertifiedClassifier",
    "KernelVoters",
    "Monitor",
    "PointScale",
    "Precomputed",
    "Stumps",
    "Trees",
    "VoteStatistics",
    "bounds",
    "certify",
    "check_certificate",
    "compare",
    "export",
]

# Pickle and skops record a class by its module. With this one, files outlive any move.
for _public in (
    CBoundMajorityVote,
    Certificate,
    CertifiedClassifier,
    KernelVoters,
    Monitor,
    PointScale,
    Precomputed,
    Stumps,
    Trees,
    VoteStatistics,
):
    _public.__module__ = __name__
del _public
