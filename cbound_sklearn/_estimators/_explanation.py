"""The estimator's attributes and methods that say what the vote is made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._binning._derived import derived_name
from .._fit._base import BaseVote
from .._fit._vote import FittedVote
from .._fit._voter_list import Voter, VoterList
from .._report._scorecard import Scorecard
from .._tables._pairs import curves_and_pairs, in_words
from .._tables._terms import Tables
from .._utils._arrays import Array, Table
from .._utils._checks import require, require_integer

_MOST_REASONS = 1000


class ExplanationMixin(BaseVote):
    @property
    def voters_(self) -> Sequence[Voter]:
        """The voters, aligned with `weights_`.

        Each prints as a rule or a name. Called on X it gives its outputs: numbers in [-1, 1] for
        two classes, and a distribution for each row otherwise. A rule such as "age > 40 → yes"
        votes the other way where its condition is false.
        """
        return VoterList(self._fitted())

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self._fitted().classes)

    @property
    def estimators_(self) -> Sequence[Any]:
        """The fitted members, aligned with `estimator_weights_`.

        For a list or an ensemble they are its classifiers, which take what they were fitted on: the
        output of any steps, and in an ensemble an array of numbers. For our own voters they are
        those of `voters_` that have weight, each with ``predict`` and ``predict_proba``.
        """
        vote = self._fitted()
        members = vote.voters.members()
        if members is None:
            return VoterList(vote, np.flatnonzero(vote.weights))
        voters = self.voters_
        step = len(vote.weights) // len(members)
        return [voters[step * j] if own is None else own for j, (_, own) in enumerate(members)]

    @property
    def estimator_weights_(self) -> Array:
        """The weight of each of `estimators_`. Under "mincq" a member's can be negative."""
        vote = self._fitted()
        if vote.voters.members() is None:
            return np.asarray(vote.weights[vote.weights > 0])
        return vote.layout.linear_coefficients(vote.weights).flatten()

    @property
    def named_estimators_(self) -> Bunch:
        """`estimators_` by name, for voters that have names."""
        members = self._fitted().voters.members()
        if members is None:
            raise AttributeError(
                "named_estimators_ needs voters with names, such as a list. Use estimators_."
            )
        pairs = zip(members, self.estimators_, strict=True)
        return Bunch(**{name: estimator for (name, _), estimator in pairs})

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the vote, for stumps, trees and precomputed votes.

        For stumps it is the standard deviation of the column's contribution; for `Trees`, the
        variance that its questions explain; for scikit-learn's trees, their impurity importances
        averaged under `weights_`. The shares sum to 1, or are all 0.

        Behind steps, each feature's share goes to the column of X that it was made from. Where
        that cannot be told, as for texts or after PCA, the shares are those of the steps' outputs.
        If those are as many as the columns, and could be taken for them, there are none.
        """
        vote = self._fitted()
        importances = vote.voters.importances(vote.coef)
        if importances is None:
            raise AttributeError(
                "feature_importances_ needs stumps, trees or precomputed votes as voters. "
                "Use sklearn.inspection.permutation_importance."
            )
        return np.asarray(importances / (importances.sum() or 1.0))

    @property
    def validation_score_(self) -> Array:
        """For `Trees`, minus the mean log loss on the rows that were held out of growth.

        It has ``n_iter_ + 1`` entries: one before the first round, and one after each.
        """
        losses = self._fitted().voters.held_out_losses()
        if losses is None:
            raise AttributeError("validation_score_ needs Trees as voters.")
        return -losses

    @property
    def term_names_(self) -> Array:
        """The names of the features after any steps, as in `contributions`."""
        names = self._fitted().voters.term_names()
        if names is None:
            raise AttributeError("term_names_ needs Stumps or Trees as voters.")
        return np.array(names, dtype=object)

    def _tables(self, name: str) -> Tables:
        tables = self._fitted().tables()
        if tables is None:
            raise AttributeError(f"{name} needs Stumps or Trees as voters.")
        return tables

    @property
    def bins_(self) -> list[Array | list[Any]]:
        """For each of `term_names_`, an array of its cuts or a list of its categories.

        A number x is in bin ``np.searchsorted(cuts, x)``, and a category in that of its position.
        Any other category is in the last bin but one, and a missing value is in the last.
        """
        tables = self._tables("bins_")
        return list(map(tables.cuts_or_categories, range(tables.binning.schema.n_columns)))

    @property
    def derived_columns_(self) -> list[Bunch]:
        """The rates, counts and parts of dates that `Trees` have derived from the features.

        Each has a ``name``, the ``columns`` that it is made from, and the ``cuts`` of its bins.
        """
        tables = self._tables("derived_columns_")
        names = tables.binning.schema.names
        return [
            Bunch(
                name=derived_name(each, names),
                columns=[names[column] for column in each.inputs],
                cuts=each.cuts.copy(),
            )
            for each in tables.derived
        ]

    def derived_bins(self, X: Table) -> Array:
        """Return each row's bin in each of `derived_columns_`, for use with `term_bins_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of integers of shape (n_rows, n_derived_columns)
            How many of its ``cuts`` lie below the row's value. A missing date has one more bin.
        """
        return self._additive("derived_bins").derived_bins(self._checked(X), self.n_jobs)

    @property
    def term_features_(self) -> list[tuple[int, ...]]:
        """For each term, the feature on each axis of its table.

        `Stumps` have a term for each feature. `Trees` have one for each tree, with an axis for each
        of its questions. Numbers past those of the features stand for `derived_columns_`.
        """
        return [term.features for term in self._tables("term_features_").terms()]

    @property
    def term_bins_(self) -> list[tuple[Array, ...]]:
        """For each axis of each term, the index on that axis of each of the feature's bins."""
        return [term.places for term in self._tables("term_bins_").terms()]

    @property
    def term_scores_(self) -> list[Array]:
        """Each term's table. A row's entries and `intercept_` add up to `decision_function`.

        With more than two classes, a last axis has a score for each.
        """
        scores = (term.scores for term in self._tables("term_scores_").terms())
        return [each[..., 0] if each.shape[-1] == 1 else each for each in scores]

    @property
    def intercept_(self) -> Array:
        """What every row gets beside its terms: one number for two classes, else one for each."""
        return self._tables("intercept_").offset

    def contributions(self, X: Table, *, log_odds: bool = False) -> Array:
        """Split a vote of `Stumps` or `Trees` exactly into a part for each feature, and a baseline.

        The parts are Shapley values, with the prior rows (a sample, if they are many) standing in
        for the features that are left out. For stumps that is each feature's own curve. The part
        of a column that `Trees` derived from two features goes to each by half.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        log_odds : bool, default=False
            Give the parts in log-odds, as SHAP's plots expect. They then sum to the log-odds of
            ``classes_[1]`` in `predict_proba` or, with more classes, to scores whose softmax it is.

        Returns
        -------
        ndarray of shape (n_rows, n_features + 1) or (n_rows, n_features + 1, n_classes)
            Summed over axis 1 it is `decision_function`. A feature's part is 0 on average over
            those rows, and the last part is the baseline. With a Pipeline as `voters`, the
            features are those that come out of its steps, which `term_names_` lists. With
            `scaling` the parts are in points, and sum to `points`.
        """
        vote = self._additive("contributions")
        split = vote.parts_of_log_odds if log_odds else vote.contributions
        return split(self._checked(X), self.n_jobs)

    def _additive(self, method: str) -> FittedVote:
        vote = self._fitted()
        if vote.voters.term_names() is None:
            raise ValueError(
                f"{method} needs Stumps or Trees as voters: other votes do not split by feature."
            )
        return vote

    def points(self, X: Table) -> Array:
        """Return each row's total on the scorecard, for a vote of `Stumps` or `Trees`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With `scaling`, points on that scale, which are whole numbers if there is a scorecard.
            Without it the log-odds of ``classes_[1]``, or a total for each of more classes.
        """
        return self._additive("points").points(self._centred_vote(X))

    def reasons(self, X: Table, n: int = 4, *, pos_label: Any = None) -> Array:
        """Name the features on which each row loses most points against the feature's mean.

        These are the `contributions` that push most toward the event.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            Rows with the columns seen in `fit`.
        n : int, default=4
            The most reasons for a row.
        pos_label : label, default=None
            The event, for a model without a `PointScale`. By default it is the greater of two
            numbers. Labels that are text need one.

        Returns
        -------
        ndarray of objects of shape (n_rows, n)
            Names from `term_names_`, the worst first, and then None if fewer features lose points.
        """
        require_integer("n", n, 1, _MOST_REASONS)
        vote = self._additive("reasons")
        n_classes = len(vote.classes)
        if n_classes > 2:
            raise ValueError(
                f"reasons needs two classes, and the model has {n_classes}. Use contributions, "
                "which has a part for each."
            )
        setting = "reasons(X, pos_label={0}) or CertifiedClassifier(pos_label={0})"
        return vote.reasons(self._checked(X), n, self._event(pos_label, setting), self.n_jobs)

    def _event(self, pos_label: Any, setting: str | None = None) -> int:
        vote = self._fitted()
        event = vote.event(pos_label, setting)
        own = vote.classes.tolist()[event]
        is_same = pos_label is None or pos_label == own
        require(is_same, "pos_label", pos_label, f"{own!r}, which the PointScale counts against")
        return event

    def scorecard(self, *, pos_label: Any = None) -> Scorecard:
        """Return a vote of `Stumps` or ``Trees(max_depth=2)`` as a table of points.

        Set `max_voters` to keep it short.

        Parameters
        ----------
        pos_label : label, default=None
            The class whose rows are counted as events, for a model without a `PointScale`. By
            default it is ``classes_[1]``.

        Returns
        -------
        Scorecard
            Print it, display it in a notebook, or call its ``to_frame``, ``to_csv`` or ``to_dict``.
        """
        return Scorecard(self._fitted(), self._event(pos_label))

    def pair_tables(self) -> dict[tuple[str, str], dict[str, Any]]:
        """Return what each pair of features adds to a vote of ``Trees(max_depth=2)``.

        The vote is the sum of a baseline, a curve for each feature (see
        `plot.ContributionDisplay`) and these tables, which hold what the curves cannot.

        Returns
        -------
        dict
            From two names to a table, the most important first. A table has "rows" and "columns",
            which are conditions on the first and second feature, and "values", of shape
            (n_rows, n_columns) or (n_rows, n_columns, n_classes). Stumps have no pairs.
        """
        tables = self._fitted().tables()
        if tables is None or tables.depth > 2:
            raise ValueError("pair_tables needs Trees(max_depth=2) as voters.")
        return dict(in_words(tables.binning, pair) for pair in curves_and_pairs(tables)[1])
