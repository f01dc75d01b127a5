"""Set rows aside, fit any classifier on the others, choose its threshold, and certify the whole."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config

from .._certificates import _wording as wording
from .._certificates._certifier import Sample, issue
from .._certificates._confusion import Breakdown
from .._certificates._details import Details
from .._certificates._gaps import Gaps
from .._certificates._groups import Units
from .._certificates._guards import HeldOut, inspect
from .._certificates._guards._surroundings import Surroundings
from .._certificates._rates import Rate
from .._certificates._reach import advise
from .._certificates._sets import choose_floors, describe_sets
from .._certificates._target import ACCEPTED, SETS, Target
from .._certificates._thresholds import Sweep, choose_threshold, list_thresholds, rates_at
from .._data._cells import saveable
from .._data._inputs import Data
from .._data._notes import gathering
from .._data._tables import take_rows
from .._model._provenance import Provenance
from .._model._record import CHANCE_CUTS, Answers, Measured, Record
from .._model._rule import CertifiedRule, Rule
from .._monitoring._profile import Bins, Crossed, column_at, subgroup_bins, subgroup_column
from .._utils import Array, Table, draw
from .._voters._routing import for_rows
from .._voters._traces import traces
from .._voters._training import ends_frozen, fit_on_labels, has_frozen_part, seeded_clone
from .._voters._weights import route_weights
from ._histograms import with_histograms
from ._plan import Sizes, count_reserved
from ._setup import COLUMNS, SAMPLE, SPLIT, VOTERS, Labelled
from ._split import number_units, split_rows
from ._wrapped_setup import WrappedSetup, needs_no_request

_SCORED_BASE_ROWS = 50_000
_N_SCORE_CUTS = 30


@dataclass(frozen=True)
class _Part:
    """The base rows or the reserved rows."""

    X: Table
    labels: Array
    units: Units


class Outcomes(NamedTuple):
    """Where the model errs among the bound rows, which of them are related, and the samples."""

    is_wrong: Array
    units: Units
    samples: list[Array]


def fit_wrapped(
    setup: WrappedSetup,
    data: Data,
    params: dict[str, Any],
    surroundings: Surroundings,
    *,
    has_own_params: bool = False,
    sensitive: Crossed | None = None,
) -> tuple[CertifiedRule, Outcomes]:
    """`params` are the arguments of the estimator's `fit`. They are about all the rows of X."""
    units, n_units = number_units(data.groups, len(data.y))
    # What is frozen learns nothing, and needs base rows only to list thresholds and bins.
    share = 4 / 5 if ends_frozen(setup.estimator) else 1 / 5
    share = setup.size if isinstance(setup.size, float) else share
    n_reserved = count_reserved(share, setup.size, Sizes(n_units, len(setup.classes)))
    prior, bound = split_rows(n_units, n_reserved, units, setup.rng(SPLIT))
    source = Labelled.of(data, setup.classes)

    def part(rows: Array) -> _Part:
        groups = None if units is None else units[rows]
        return _Part(source.X.part(rows).copy(), source.labels[rows], Units.of(groups))

    base = part(prior)
    listed = None
    if setup.subgroups is not None:
        listed = subgroup_bins(*subgroup_column(base.X, setup.subgroups))
    rule = _train(setup, base, for_rows(params, data.rows_of_X(prior), data.X.shape[0]))
    scored = prior
    if len(scored) > _SCORED_BASE_ROWS:
        scored = scored[draw(len(scored), _SCORED_BASE_ROWS, setup.rng(SAMPLE))]
    expected = _expect(rule, part(scored), n_reserved) if rule.has_scores and len(prior) else None

    reserved = part(bound)
    own, strengths = rule.read(reserved.X) if n_reserved else _no_answers()
    held_out, sketch = source.held_out(surroundings, prior, bound)
    assumptions = [
        wording.ROWS if units is None else wording.GROUPS,
        wording.CLASSES,
        *[wording.WEIGHTS] * (data.sample_weight is not None),
        *[wording.FROZEN_PARTS] * has_frozen_part(setup.estimator),
        *[wording.FIT_PARAMS] * has_own_params,
        wording.NOTHING_ELSE,
    ]
    held_out = replace(held_out, assumptions=assumptions, misfit=own.misfit(reserved.labels))
    findings = inspect(_with_rule(held_out, rule, data))
    chosen = findings.samples(len(bound))

    sweeps: list[Sweep | None] = [None] * len(chosen)
    targets: list[Any] = [None] * len(chosen)
    notes, delta = [], setup.delta / findings.n_candidates
    if expected is not None and strengths is not None:
        cuts, is_hit = expected.thresholds, _hits(rule, reserved.labels, own)
        scores = [(strengths[rows], is_hit[rows]) for rows in chosen]
        sweeps = [Sweep.of(cuts, *each, *reserved.units[:2]) for each in scores]
        if setup.target not in (None, *SETS):
            assert setup.target is not None
            rates = [rates_at(cuts, setup.target, *each, reserved.units) for each in scores]
            threshold, targets = _choose(setup, delta, expected, rates)
            rule = replace(rule, threshold=threshold)
            if not targets[0].tests:
                notes.append(advise(targets[0], delta, expected, rates[-1], n_reserved))
    if setup.target in SETS:
        outputs = rule.class_scores(reserved.X) if n_reserved else np.zeros((0, len(setup.classes)))
        samples_of = [(outputs[rows], reserved.labels[rows]) for rows in chosen]
        floors, targets = choose_floors(
            setup.target, setup.level, delta, samples_of, reserved.units
        )
        rule, notes = replace(rule, floors=floors), describe_sets(floors, outputs, setup.classes)
    answers = rule.decide(own, strengths)

    cuts = CHANCE_CUTS if rule.has_chances or expected is None else _score_cuts(rule, expected)
    records: list[Record] = []
    samples, gaps = [], None
    for rows, target in zip(chosen, targets, strict=True):
        some, said = part(bound[rows]) if records else reserved, answers.take(rows)
        record = Record.of(setup.classes, some.labels, said, some.units, score_cuts=cuts)
        split, outcomes = (prior, bound[rows]), (some.labels, said.predicted)
        record = with_histograms(record, source.X, units, split, outcomes, setup.rng(COLUMNS))
        breakdown = _break_down(listed, record, some, said) if listed else None
        if sensitive is not None:
            codes = sensitive.codes[bound[rows]]
            is_listed = np.isin(codes, sensitive.codes[prior]) | (units is None)
            masses = None if some.units.masses is None else some.units.masses * is_listed
            gaps = Gaps.of(sensitive, codes, record.confusion, *outcomes, masses, setup.pos_label)
        n_classes = len(setup.classes) * setup.has_class_claims
        details = Details.of(record.confusion, n_classes, setup.costs, breakdown, target, gaps)
        samples.append(Sample.of_counts(details))
        records.append(record)
    certified = CertifiedRule(
        rule,
        samples[0].evidence,
        issue(samples, findings, setup.delta, notes),
        notes,
        records[0],
        sweeps[0],
        Provenance.of(sketch, held_out, findings.leak),
        Measured(records[1], samples[1].evidence, sweep=sweeps[1]) if records[1:] else None,
    )
    return certified, Outcomes(answers.predicted != reserved.labels, reserved.units, chosen)


def _with_rule(held_out: HeldOut, rule: Rule, data: Data) -> HeldOut:
    def outputs(X: Table) -> Array:
        answers, strengths = rule.read(X)
        if rule.target in SETS:
            return rule.class_scores(X)
        return answers.predicted if rule.target is None else np.c_[answers.predicted, strengths]

    if ends_frozen(rule.estimator) and len(data.X.shape) < 3:
        with gathering():
            found = traces(rule.estimator, take_rows(data.X, data.kept))
        held_out = replace(held_out, traces=found)
    vote = vars(rule.estimator).get("_vote")  # not that of a frozen one, which `getattr` would give
    is_by_rank = vote is not None and vote.voters.ignores_scale
    return replace(held_out, outputs=None if is_by_rank else outputs, is_by_rank=is_by_rank)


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
    is_routed = get_config()["enable_metadata_routing"]
    if is_routed and "sample_weight" in params and needs_no_request(estimator):
        others = {name: value for name, value in params.items() if name != "sample_weight"}
        name = type(estimator).__name__
        params, is_routed = route_weights(estimator, name, others, params["sample_weight"])
    with config_context(enable_metadata_routing=is_routed):
        labels = fit_on_labels(estimator, base.X, base.labels, setup.classes, params)
    rule = Rule(estimator, setup.classes, setup.target, setup.positive, labels=labels)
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
    setup: WrappedSetup, delta: float, expected: Sweep, samples: list[list[Rate]]
) -> tuple[float | None, list[Target]]:
    assert setup.target is not None
    order = [] if setup.positive is None else [setup.positive, 1 - setup.positive]
    labels = [saveable(label) for label in setup.classes[order].tolist()]
    # One more, since the estimator's own rule is kept if no threshold is of any use.
    target = Target(setup.target, setup.level, labels, len(expected.thresholds) + 1, [])
    index, targets = choose_threshold(target, delta, expected, samples)
    if index is None:
        return np.inf if setup.target == ACCEPTED else None, targets
    return float(expected.thresholds[index]), targets


def _score_cuts(rule: Rule, expected: Sweep) -> Array:
    cuts = expected.thresholds[:: -(-len(expected.thresholds) // _N_SCORE_CUTS)]
    if len(rule.classes) > 2 or rule.positive == 1:
        return cuts
    return np.unique([-cuts, cuts])  # the strengths have another sign than the scores, or none


def _break_down(bins: Bins, record: Record, reserved: _Part, answers: Answers) -> Breakdown:
    codes = bins.codes(column_at(reserved.X, bins.position))
    outcomes = reserved.labels, answers.predicted, reserved.units.masses
    return Breakdown.of(bins.name, bins.values or [], codes, record.confusion, *outcomes)
