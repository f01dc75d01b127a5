"""Set rows aside, fit any classifier on the others, choose its threshold, and certify the whole."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.utils import get_tags

from .._certificates import _wording as wording
from .._certificates._certificate import Certificate
from .._certificates._certifier import issue
from .._certificates._claims import Wanted
from .._certificates._counts import Costs
from .._certificates._guards import inspect
from .._certificates._guards._held_out import HeldOut, Surroundings
from .._certificates._rates import Rate, Units
from .._certificates._record import (
    CHANCE_CUTS,
    Answers,
    Provenance,
    Record,
    with_histograms,
)
from .._certificates._samples import LabelledRows, Sample
from .._certificates._targets import (
    GOALS,
    Goal,
    Sweep,
    Target,
    advise,
    choose_floors,
    choose_threshold,
    describe_sets,
    list_thresholds,
    rates_at,
)
from .._data._cells import saveable
from .._data._frames import SomeRows, gathering, quoted, take_rows
from .._data._histograms import (
    ColumnBins,
    Subgroups,
    column_at,
    subgroup_bins,
    subgroup_column,
)
from .._data._inputs import (
    Data,
    encode_labels,
    number_units,
    refuse_odd_labels,
    require_classes,
    split_rows,
)
from .._data._seen_columns import SeenColumns
from .._utils import (
    Array,
    PerClass,
    PerRow,
    Positions,
    Table,
    check_delta,
    draw,
    is_number,
    require,
    require_option,
    saved_as,
)
from .._voters._introspection import (
    as_labels,
    ends_frozen,
    has_frozen_part,
    innermost,
    require_classifier,
    steps_of,
    traces,
)
from .._voters._training import (
    declines_weights,
    fit_on_labels,
    for_rows,
    groups_argument,
    route_weights,
    seeded_clone,
    weight_argument,
)
from ._plan import Sizes, count_bound_rows
from ._settings import check_size
from ._voting import COLUMNS, SAMPLE, SPLIT, VOTERS, TrainingData, draw_seed, with_known_classes

# --- Any fitted classifier with a threshold on its scores, and what was certified of the two.


@saved_as("rule")
@dataclass(frozen=True)
class Rule:
    """A row is positive, or is accepted, if its target score is at least the threshold."""

    estimator: Any
    classes: Array
    target: str | None
    # The position of the positive class. None if the target score is the confidence in the
    # prediction.
    positive: int | None
    threshold: float | None = None
    # Set if the estimator predicts positions in this array and not labels.
    labels: Array | None = None
    # For prediction sets: a class is in if its score is at least its floor.
    floors: Array | None = None

    @property
    def goal(self) -> Goal:
        return GOALS[self.target]

    @property
    def has_chances(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    @property
    def has_scores(self) -> bool:
        return self.has_chances or hasattr(self.estimator, "decision_function")

    @property
    def moves_predictions(self) -> bool:
        return self.threshold is not None and self.goal.moves_predictions

    def seen_columns(self, X: SomeRows, groups: PerRow | None) -> SeenColumns:
        watches_itself = "_seen_columns" in vars(innermost(self.estimator))
        is_watched = watches_itself and not steps_of(self.estimator)
        return SeenColumns.of_labels(X) if is_watched else SeenColumns.fit(X, groups, None)

    def _codes(self, labels: Any, what: str) -> Array:
        if self.labels is not None:
            labels = self.labels[np.asarray(labels, dtype=np.intp)]
        return encode_labels(as_labels(labels, self.classes).ravel(), self.classes, what)

    def own_columns(self) -> Array:
        """Return where each of the estimator's classes is among ours."""
        return self._codes(self.estimator.classes_, "The estimator's classes_")

    def chances(self, X: Table) -> Array:
        """A class that no prior row had has no column of the estimator's, and gets 0."""
        own = np.asarray(self.estimator.predict_proba(X))
        chances = np.zeros((len(own), len(self.classes)))
        chances[:, self.own_columns()] = own
        return chances

    def _outputs(self, X: Table) -> Array:
        """Return a score for each class."""
        if self.has_chances:
            return self.chances(X)
        scores = np.asarray(self.estimator.decision_function(X), dtype=np.float64)
        return np.column_stack([-scores, scores]) if scores.size == len(scores) else scores

    def class_scores(self, X: Table) -> Array:
        """Return a column for each of our classes. Whatever has no score gets the lowest."""
        scores = outputs = self._outputs(take_rows(X, np.arange(X.shape[0])))
        if not self.has_chances:
            if outputs.shape[1] != len(columns := self.own_columns()):
                raise ValueError("Prediction sets need one column of scores for each class.")
            scores = np.full((len(outputs), len(self.classes)), -np.inf)
            scores[:, columns] = outputs
        return np.where(np.isnan(scores), -np.inf, scores)

    def _own_predictions(self, X: Table) -> Array:
        return self._codes(self.estimator.predict(X), "The estimator's prediction")

    def _target_scores(self, outputs: Array, predicted: PerRow | None) -> Array:
        if self.positive is not None:
            target_scores = outputs[:, self.positive]
        elif self.has_chances:
            target_scores = outputs[np.arange(len(outputs)), predicted]
        elif outputs.shape[1] == 2:
            target_scores = np.abs(outputs[:, 1])
        else:
            target_scores = np.diff(np.sort(outputs, axis=1)[:, -2:])[:, 0]
        return np.where(np.isnan(target_scores), -np.inf, target_scores)

    def predict(self, X: Table) -> Array:
        if self.moves_predictions:
            return self._cut(self._target_scores(self._outputs(X), None))
        return self._own_predictions(X)

    def _cut(self, target_scores: PerRow) -> Array:
        assert self.threshold is not None and self.positive is not None
        return np.where(target_scores >= self.threshold, self.positive, 1 - self.positive)

    def read(self, X: Table) -> tuple[Answers, Array | None]:
        """Return the estimator's own answers, and the scores to which a threshold applies."""
        # A step with copy=False changes its input, which the next call would then change again.
        rows = np.arange(X.shape[0])
        predicted = self._own_predictions(take_rows(X, rows))
        if not self.has_scores:
            return Answers(predicted, None), None
        outputs = self._outputs(take_rows(X, rows))
        target_scores = self._target_scores(outputs, predicted)
        scores = outputs[:, 1] if len(self.classes) == 2 else target_scores
        return Answers(predicted, scores, outputs if self.has_chances else None), target_scores

    def decide(self, own: Answers, target_scores: PerRow | None) -> Answers:
        if self.threshold is None or target_scores is None:
            return own
        if self.goal.abstains:
            is_accepted = (target_scores >= self.threshold) & np.isfinite(self.threshold)
            return own._replace(accepted=is_accepted)
        return own._replace(predicted=self._cut(target_scores))


@saved_as("certified_rule")
@dataclass(frozen=True)
class CertifiedRule:
    """It has the fields of a `FittedVote` that a restatement, a check or a report reads."""

    rule: Rule
    certificate: Certificate
    notes: list[str]
    samples: list[Sample]
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def record(self) -> Record | None:
        return self.samples[0].record

    @property
    def classes(self) -> Array:
        return self.rule.classes


# --- The parameters of `CertifiedClassifier`, checked before anything is fitted.


@dataclass(frozen=True)
class WrappedSetup:
    estimator: Any
    classes: Array
    target: str | None
    level: float
    # As in `Rule`.
    positive: int | None
    costs: Costs | None
    subgroups: Any
    size: str | float
    delta: float
    seed: int
    pos_label: Any
    # Without these, the certificate spends all of δ on the error.
    has_class_claims: bool = True

    @classmethod
    def check(cls, model: Any, estimator: Any, found: Array) -> Self:
        """`found` are the labels in y."""
        require_classifier(estimator, "estimator", fitted=ends_frozen(estimator))
        if get_tags(estimator).input_tags.pairwise:
            raise ValueError(
                "estimator takes a precomputed kernel or distances, whose columns would show it "
                "the bound rows. Give it the rows themselves, and a kernel or metric."
            )
        target, level = model.target, model.level
        require_option("target", target, list(GOALS))
        require(is_number(level) and 0 < level < 1, "level", level, "a number between 0 and 1")
        known = as_labels(estimator.classes_, found).tolist() if ends_frozen(estimator) else []
        classes = with_known_classes(found, known, "estimator")
        require_classes(classes)
        refuse_odd_labels(classes)
        return cls(
            estimator,
            classes,
            target,
            float(level),
            _positive(target, model.pos_label, classes),
            None if model.cost is None else Costs.check(model.cost, classes),
            model.subgroups,
            check_size(model.certification_size),
            check_delta(model.delta),
            draw_seed(model.random_state),
            model.pos_label,
        )

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])


def _positive(target: str | None, pos_label: Any, classes: PerClass) -> int | None:
    labels = classes.tolist()
    if GOALS[target].moves_predictions and len(labels) > 2:
        raise ValueError(
            f"Only binary classification is supported with target={target!r}, and y has "
            f"{len(labels)} classes: {quoted(labels)}. Use target='accepted_accuracy', or make y "
            "say whether a row is of the one class. Without a target, every class gets a recall "
            "and a precision."
        )
    is_label = pos_label is None or (np.ndim(pos_label) == 0 and pos_label in labels)
    require(is_label, "pos_label", pos_label, f"one of the classes {labels[:20]}")
    if GOALS[target].abstains or len(labels) > 2:
        return None
    return 1 if pos_label is None else labels.index(pos_label)


def needs_no_request(estimator: Any) -> bool:
    """Say whether weights are handed to the estimator, under metadata routing, unasked."""
    takes_weights = not ends_frozen(estimator) and weight_argument(estimator) is not None
    return takes_weights and not declines_weights(estimator)


def unrouted(estimator: Any, sample_weight: Any, groups: Any) -> dict[str, Any]:
    """Return the arguments under which the estimator takes these two, without metadata routing."""
    arguments = {}
    if sample_weight is not None and not ends_frozen(estimator):
        if (name := weight_argument(estimator)) is None:
            raise TypeError(
                f"{type(estimator).__name__} does not accept sample_weight by name. Leave the "
                "weights out, or pass them by metadata routing."
            )
        arguments[name] = sample_weight
    if groups is not None and (name := groups_argument(estimator)):
        arguments[name] = groups
    return arguments


# --- The fit.

_SCORED_PRIOR_ROWS = 50_000
_N_SCORE_CUTS = 30


@dataclass(frozen=True)
class _Part:
    """The prior rows or the bound rows."""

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
    sensitive: Subgroups | None = None,
) -> tuple[CertifiedRule, Outcomes]:
    """`params` are the arguments of the estimator's `fit`. They are about all the rows of X."""
    units, n_units = number_units(data.groups, len(data.y))
    # What is frozen learns nothing, and needs prior rows only to list thresholds and bins.
    share = 4 / 5 if ends_frozen(setup.estimator) else 1 / 5
    share = setup.size if isinstance(setup.size, float) else share
    n_bound = count_bound_rows(share, setup.size, Sizes(n_units, len(setup.classes)))
    prior_rows, bound_rows = split_rows(n_units, n_bound, units, setup.rng(SPLIT))
    source = TrainingData.of(data, setup.classes)

    def part(rows: Positions) -> _Part:
        groups = None if units is None else units[rows]
        return _Part(source.X.part(rows).copy(), source.labels[rows], Units.of(groups))

    prior_part = part(prior_rows)
    listed = None
    if setup.subgroups is not None:
        listed = subgroup_bins(*subgroup_column(prior_part.X, setup.subgroups))
    rule = _train(setup, prior_part, for_rows(params, data.rows_of_X(prior_rows), data.X.shape[0]))
    scored = prior_rows
    if len(scored) > _SCORED_PRIOR_ROWS:
        scored = scored[draw(len(scored), _SCORED_PRIOR_ROWS, setup.rng(SAMPLE))]
    expected = _expect(rule, part(scored), n_bound) if rule.has_scores and len(prior_rows) else None

    bound_part = part(bound_rows)
    own, target_scores = rule.read(bound_part.X) if n_bound else _no_answers()
    held_out = source.held_out(surroundings, prior_rows, bound_rows)
    assumptions = [
        wording.ROWS if units is None else wording.GROUPS,
        wording.CLASSES,
        *[wording.WEIGHTS] * (data.sample_weight is not None),
        *[wording.FROZEN_PARTS] * has_frozen_part(setup.estimator),
        *[wording.FIT_PARAMS] * has_own_params,
        wording.NOTHING_ELSE,
    ]
    held_out = replace(held_out, assumptions=assumptions, misfit=own.misfit(bound_part.labels))
    findings = inspect(_with_rule(held_out, rule, data))
    chosen = findings.samples(len(bound_rows))

    sweeps: list[Sweep | None] = [None] * len(chosen)
    targets: list[Any] = [None] * len(chosen)
    notes, delta = [], setup.delta / findings.n_candidates
    if expected is not None and target_scores is not None:
        cuts, is_hit = expected.thresholds, _hits(rule, bound_part.labels, own)
        scores = [(target_scores[rows], is_hit[rows]) for rows in chosen]
        sweeps = [Sweep.of(cuts, *each, *bound_part.units[:2]) for each in scores]
        if rule.goal.has_threshold:
            rates = [rates_at(cuts, rule.goal, *each, bound_part.units) for each in scores]
            threshold, targets = _choose(setup, delta, expected, rates)
            rule = replace(rule, threshold=threshold)
            if not targets[0].tests:
                notes.append(advise(targets[0], delta, expected, rates[-1], n_bound))
    if rule.goal.predicts_sets:
        assert setup.target is not None
        outputs = rule.class_scores(bound_part.X) if n_bound else np.zeros((0, len(setup.classes)))
        samples_of = [(outputs[rows], bound_part.labels[rows]) for rows in chosen]
        floors, targets = choose_floors(
            setup.target, setup.level, delta, samples_of, bound_part.units
        )
        rule, notes = replace(rule, floors=floors), describe_sets(floors, outputs, setup.classes)
    answers = rule.decide(own, target_scores)

    cuts = CHANCE_CUTS if rule.has_chances or expected is None else _score_cuts(rule, expected)
    labelled = LabelledRows(
        setup.classes.tolist(),
        source.labels,
        units,
        subgroups=None if listed is None else _subgroups(listed, source.X),
        sensitive=sensitive and _listed_from(prior_rows, sensitive, units),
        pos_label=setup.pos_label,
    )
    samples = []
    for rows, target, sweep in zip(chosen, targets, sweeps, strict=True):
        said, rows = answers.take(rows), bound_rows[rows]
        truth = source.labels[rows]
        record = Record.of(setup.classes, truth, said, labelled.units(rows), score_cuts=cuts)
        split, outcomes = (prior_rows, rows), (truth, said.predicted)
        record = with_histograms(record, source.X, units, split, outcomes, setup.rng(COLUMNS))
        sample = Sample.of_counts(labelled.count(rows, said.predicted))
        samples.append(replace(sample, target=target, record=record, sweep=sweep))
    wanted = Wanted(labelled.classes if setup.has_class_claims else (), setup.costs)
    certificate = issue(samples, wanted, findings, setup.delta, notes=notes)
    provenance = Provenance.of(held_out, findings.leak)
    certified = CertifiedRule(rule, certificate, notes, samples, provenance)
    return certified, Outcomes(answers.predicted != bound_part.labels, bound_part.units, chosen)


def _with_rule(held_out: HeldOut, rule: Rule, data: Data) -> HeldOut:
    def outputs(X: Table) -> Array:
        answers, target_scores = rule.read(X)
        if rule.goal.predicts_sets:
            return rule.class_scores(X)
        return answers.predicted if rule.target is None else np.c_[answers.predicted, target_scores]

    if ends_frozen(rule.estimator) and len(data.X.shape) < 3:
        with gathering():
            found = traces(rule.estimator, take_rows(data.X, data.kept))
        held_out = replace(held_out, traces=found)
    vote = vars(rule.estimator).get("_vote")  # not that of a frozen one, which `getattr` would give
    is_by_rank = vote is not None and vote.voters.ignores_scale
    return replace(held_out, outputs=None if is_by_rank else outputs, is_by_rank=is_by_rank)


def _no_answers() -> tuple[Answers, Array]:
    return Answers(np.zeros(0, dtype=np.intp), None), np.zeros(0)


def _train(setup: WrappedSetup, prior_part: _Part, params: dict[str, Any]) -> Rule:
    if len(present := np.unique(prior_part.labels)) < 2 and not ends_frozen(setup.estimator):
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
        labels = fit_on_labels(estimator, prior_part.X, prior_part.labels, setup.classes, params)
    rule = Rule(estimator, setup.classes, setup.target, setup.positive, labels=labels)
    if setup.target is not None and not rule.has_scores:
        raise ValueError(
            f"target={setup.target!r} needs scores to put a threshold on, but "
            f"{type(estimator).__name__} has neither predict_proba nor decision_function."
        )
    return rule


def _hits(rule: Rule, labels: PerRow, own: Answers) -> Array:
    return np.asarray(labels == (own.predicted if rule.positive is None else rule.positive))


def _expect(rule: Rule, prior_part: _Part, n_bound: int) -> Sweep:
    """List the thresholds, with the counts that the prior rows foretell for the bound ones."""
    with gathering():  # the fit has had its say about these rows
        own, target_scores = rule.read(prior_part.X)
    assert target_scores is not None
    is_hit = _hits(rule, prior_part.labels, own)
    thresholds = list_thresholds(target_scores, is_hit, are_chances=rule.has_chances)
    sweep = Sweep.of(thresholds, target_scores, is_hit, prior_part.units.masses)
    return sweep.scaled(n_bound / (sweep.hits[0] + sweep.others[0]))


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
        return np.inf if target.goal.abstains else None, targets
    return float(expected.thresholds[index]), targets


def _score_cuts(rule: Rule, expected: Sweep) -> Array:
    cuts = expected.thresholds[:: -(-len(expected.thresholds) // _N_SCORE_CUTS)]
    if len(rule.classes) > 2 or rule.positive == 1:
        return cuts
    return np.unique([-cuts, cuts])  # the target scores have another sign than the scores, or none


def _subgroups(bins: ColumnBins, X: SomeRows) -> Subgroups:
    table, rows = X.uncopied()
    subgroups = Subgroups.of_column(bins, column_at(table, bins.position))
    return subgroups if rows is None else subgroups.take(rows)


def _listed_from(prior_rows: Positions, sensitive: Subgroups, groups: PerRow | None) -> Subgroups:
    """With groups, a value counts only if the prior rows have it."""
    if groups is None:
        return sensitive
    is_listed = np.isin(sensitive.codes, sensitive.codes[prior_rows])
    return sensitive._replace(codes=np.where(is_listed, sensitive.codes, -1))
