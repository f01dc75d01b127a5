"""How good a model's probabilities are on test rows."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score


def calibration_slope(chances, is_label, weights):
    """Refit the log-probabilities, with an offset for each class. A slope under 1 is too sure."""
    logs, wanted = np.log(np.maximum(chances, 1e-15)), is_label * weights[:, None] / weights.sum()

    def loss(theta):
        fitted = log_softmax(theta[0] * logs + theta[1:], axis=1)
        excess = np.exp(fitted) * wanted.sum(axis=1, keepdims=True) - wanted
        return -np.vdot(wanted, fitted), np.append(np.vdot(excess, logs), excess.sum(axis=0))

    return minimize(loss, np.eye(1 + logs.shape[1])[0], jac=True, method="L-BFGS-B").x[0]


def judge(chances, is_label, weights=None):
    """AUC is the mean over the classes of one against the rest."""
    weights, present = np.ones(len(chances)) if weights is None else weights, is_label.any(axis=0)
    right = np.maximum((chances * is_label).sum(axis=1), 1e-15)
    return {
        "log-loss": -np.average(np.log(right), weights=weights),
        "AUC": roc_auc_score(is_label[:, present], chances[:, present]),
        "slope": calibration_slope(chances, is_label, weights),
    }
