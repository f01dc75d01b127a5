"""Bounds on the risk of a weighted majority vote, as pure functions.

A function that takes `delta` holds with probability at least 1 - δ over the draw of independent
rows, provided that the voters and the prior do not depend on those rows. Each holds alone: to take
the least of several, divide δ among them first.
"""

from ._c_bound import (
    c_bound_floor,
    c_bound_from_disagreement,
    c_bound_from_margin,
    c_bound_from_variance,
    error_covariances,
    margin_variance_bound_from_outputs,
    variance_bound_from_errors,
    vote_risk_interval,
)
from ._germain import first_order, germain1, germain2
from ._gibbs_risk import gibbs_risk_from_c_bound
from ._higher_order import higher_order
from ._kl import binomial, kl_lower, kl_upper
from ._lacasse import (
    disagreement_interval,
    gibbs_risk_interval,
    joint_error_interval,
    joint_region,
    joint_success_interval,
    lacasse1,
    lacasse1_variance,
    lacasse2,
    lacasse2_variance,
    lacasse3,
    lacasse3_variance,
)
from ._tandem import brier, cctnd, tandem

__all__ = [
    "binomial",
    "brier",
    "c_bound_floor",
    "c_bound_from_disagreement",
    "c_bound_from_margin",
    "c_bound_from_variance",
    "cctnd",
    "disagreement_interval",
    "error_covariances",
    "first_order",
    "germain1",
    "germain2",
    "gibbs_risk_from_c_bound",
    "gibbs_risk_interval",
    "higher_order",
    "joint_error_interval",
    "joint_region",
    "joint_success_interval",
    "kl_lower",
    "kl_upper",
    "lacasse1",
    "lacasse1_variance",
    "lacasse2",
    "lacasse2_variance",
    "lacasse3",
    "lacasse3_variance",
    "margin_variance_bound_from_outputs",
    "tandem",
    "variance_bound_from_errors",
    "vote_risk_interval",
]
