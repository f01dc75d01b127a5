"""A scikit-learn majority vote that minimises the C-bound and certifies its own error rate."""

from . import bounds, export
from ._certificates._certificate import Certificate
from ._estimator._certified import CertifiedClassifier
from ._estimator._certify import certify
from ._estimator._check import check_certificate
from ._estimator._classifier import CBoundMajorityVote
from ._estimator._compare import compare
from ._estimator._monitor import Monitor
from ._model._points import PointScale
from ._utils import __version__ as __version__
from ._utils import _address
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
    _address.publish(_public)
del _public
