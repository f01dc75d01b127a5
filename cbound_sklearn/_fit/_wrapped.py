"""Set rows aside, fit any classifier on the others, choose its threshold, and certify the whole."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._certificates import _wording as wording
from .._certificates._certifier import issue
from .._certificates._confusion import Breakdown
from .._certificates._details import Details
from .._certificates._groups import Units
from .._certificates._holdout import Holdout, HoldoutEvidence
from .._certificates._rates import Rate
from .._certificates._reach import advise
from .._certificates._target import ACCEPTED, Target
from .._certificates._thresholds import Sweep, choose_threshold, list_thresholds, rates_at
from .._data._doubts import WITHHELD_GROUPS, as_message
from .._data._fields import saveable
from .._data._inputs import Data
from .._data._labels import encode_labels
from .._data._notes import gathering
from .._data._profile import Bins, subgroup_bins, subgroup_column
from .._data._schema import Outline
from .._data._tables import SomeRows
from .._model._provenance import Provenance
from .._model._record import CHANCE_CUTS, Answers, Record
from .._model._rule import CertifiedRule, Rule
from .._utils import Array, Table, draw
from .._voters._routing import for_rows
from .._voters._training import ends_frozen, has_frozen_part, seeded_clone
from ._histograms import with_histograms
from ._plan import Sizes, count_reserved
from ._setup import COLUMNS, SAMPLE, SPLIT, VOTERS
from ._split import number_units, split_rows
from ._wrapped_doubts import inspect_fit
from ._wrapped_setup import WrappedSetup

_SCORED_BASE_ROWS = 50_000
_N_SCORE_CUTS = 30


@dataclass(frozen=True)
class _Part:
    """The base rows or the reserved rows."""

    X: Table
    labels: Array
    units: Units


def fit_wrapped(
    setup: WrappedSetup,
    data: Data,
    params: dict[str, Any],
    doubts: list[str],
    *,
    has_own_params: bool,
) -> tuple[CertifiedRule, str | None]:
    """Return the result and, if the target was missed, what to tell the user.

    `params` are the arguments of the estimator's `fit`, about all the rows.
    """
    units, n_units = number_units(data.groups, len(data.y))
    # What is frozen learns nothing, and needs base rows only to list thresholds and bins.
    share = 4 / 5 if ends_frozen(setup.estimator) else 1 / 5
    share = setup.size if isinstance(setup.size, float) else share
    n_reserved = count_reserved(share, setup.size, Sizes(n_units, len(setup.classes)))
    split = split_rows(n_units, n_reserved, units, setup.rng(SPLIT))
    X, labels = SomeRows(data.X, data.kept), encode_labels(data.y, setup.classes)

    def part(rows: Array) -> _Part:
        groups = None if units is None else units[rows]
        return _Part(X.part(rows).copy(), labels[rows], Units.of(groups))

    base = part(split[0])
    outline, listed = Outline.fit(base.X) if len(X.shape) == 2 else Outline([]), None
    if setup.subgroups is not None:
        listed = subgroup_bins(*subgroup_column(base.X, setup.subgroups))
    rule = _train(setup, base, for_rows(params, data.rows_of_X(split[0]), data.X.shape[0]))
    scored = split[0]
    if len(scored) > _SCORED_BASE_ROWS:
        scored = scored[draw(len(scored), _SCORED_BASE_ROWS, setup.rng(SAMPLE))]
    expected = _expect(rule, part(scored), n_reserved) if rule.has_scores else None

    reserved = part(split[1])
    own, strengths = rule.read(reserved.X) if n_reserved else _no_answers()
    found = target = miss = None
    if expected is not None and strengths is not None:
        is_hit = _hits(rule, reserved.labels, own)
        found = Sweep.of(expected.thresholds, strengths, is_hit, *reserved.units[:2])
        if setup.target is not None:
            rates = rates_at(found.thresholds, setup.target, strengths, is_hit, reserved.units)
            threshold, target, miss = _choose(setup, expected, rates, n_reserved)
            rule = replace(rule, threshold=threshold)
    answers = rule.decide(own, strengths)

    cuts = CHANCE_CUTS if rule.has_chances or expected is None else _score_cuts(rule, expected)
    record = Record.of(setup.classes, reserved.labels, answers, reserved.units, score_cuts=cuts)
    outcomes = reserved.labels, answers.predicted
    record = with_histograms(record, X, units, split, outcomes, setup.rng(COLUMNS))
    breakdown = _break_down(listed, record, reserved, answers) if listed else None
    details = Details.of(record.confusion, len(setup.classes), setup.costs, breakdown, target)

    sketch, more_doubts = inspect_fit(rule, X, labels, reserved.X, grouped=units is not None)
    remarks = [*doubts, *more_doubts, *([miss] if miss else [])]
    assumptions = [
        wording.ROWS if units is None else wording.GROUPS,
        wording.CLASSES,
        *[wording.WEIGHTS] * (data.sample_weight is not None),
        *[wording.FROZEN_PARTS] * has_frozen_part(setup.estimator),
        *[wording.FIT_PARAMS] * has_own_params,
        wording.ALL_INSIDE,
    ]
    by_name: dict[str, Any] = {Holdout.name: HoldoutEvidence.of(record.confusion)}
    certificate = issue(by_name, [Holdout.name], setup.delta, assumptions, remarks, details=details)
    provenance = Provenance(sketch, data.has_groups)
    return CertifiedRule(
        rule, outline, by_name, certificate, remarks, record, found, provenance
    ), miss


def _no_answers() -> tuple[Answers, Array]:
    return Answers(np.zeros(0, dtype=np.intp), None), np.zeros(0)


def _train(setup: WrappedSetup, base: _Part, params: dict[str, Any]) -> Rule:
    if len(present := np.unique(base.labels)) < 2 and not ends_frozen(setup.estimator):
        raise ValueError(
            f"All the prior rows are of one class, {setup.classes[present].tolist()[0]!r}: the few "
            "others fell among the bound rows, since the split may not look at labels. Collect "
            "more of them."
        )
    estimator = seeded_clone(setup.estimator, setup.rng(VOTERS))
    with warnings.catch_warnings():
        # That is about the certificate of a vote inside a search, on which ours does not rest.
        warnings.filterwarnings("ignore", re.escape(as_message(WITHHELD_GROUPS)))
        estimator.fit(base.X, setup.classes[base.labels], **params)
    rule = Rule(estimator, setup.classes, setup.target, setup.positive)
    if setup.target is not None and not rule.has_scores:
        raise ValueError(
            f"target={setup.target!r} needs scores to put a threshold on, but "
            f"{type(estimator).__name__} has neither predict_proba nor decision_function."
        )
    return rule


def _hits(rule: Rule, labels: Array, own: Answers) -> Array:
    return np.asarray(labels == (own.predicted if rule.positive is None else rule.positive))


def _expect(rule: Rule, base: _Part, n_reserved: int) -> Sweep:
    """List the thresholds, with the counts that the base rows foretell for the reserved ones."""
    with gathering():  # the fit has had its say about these rows
        own, strengths = rule.read(base.X)
    assert strengths is not None
    is_hit = _hits(rule, base.labels, own)
    thresholds = list_thresholds(strengths, is_hit, are_chances=rule.has_chances)
    sweep = Sweep.of(thresholds, strengths, is_hit, base.units.masses)
    return sweep.scaled(n_reserved / (sweep.hits[0] + sweep.others[0]))


def _choose(
    setup: WrappedSetup, expected: Sweep, rates: list[Rate], n_reserved: int
) -> tuple[float | None, Target, str | None]:
    assert setup.target is not None
    order = [] if setup.positive is None else [setup.positive, 1 - setup.positive]
    labels = [saveable(label) for label in setup.classes[order].tolist()]
    # One more, since the estimator's own rule is kept if no threshold is of any use.
    target = Target(setup.target, setup.level, labels, len(rates) + 1, [])
    index, (target,) = choose_threshold(target, setup.delta, expected, [rates])
    miss = None if target.tests else advise(target, setup.delta, expected, rates, n_reserved)
    if index is None:
        return np.inf if setup.target == ACCEPTED else None, target, miss
    return float(expected.thresholds[index]), target, miss


def _score_cuts(rule: Rule, expected: Sweep) -> Array:
    cuts = expected.thresholds[:: -(-len(expected.thresholds) // _N_SCORE_CUTS)]
    if len(rule.classes) > 2 or rule.positive == 1:
        return cuts
    return np.unique([-cuts, cuts])  # the strengths have another sign than the scores, or none


def _break_down(bins: Bins, record: Record, reserved: _Part, answers: Answers) -> Breakdown:
    with gathering():  # the certificate tells of values that were not listed
        codes = bins.codes(subgroup_column(reserved.X, bins.position)[1])
    outcomes = reserved.labels, answers.predicted, reserved.units.masses
    return Breakdown.of(bins.name, bins.values or [], codes, record.confusion, *outcomes)
