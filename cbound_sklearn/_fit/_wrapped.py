"""Set rows aside, fit any classifier on the others, choose its threshold, and certify the whole."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.frozen import FrozenEstimator

from .._binning._subgroups import Subgroups, subgroup_bins, subgroup_column
from .._certificates import _wording as wording
from .._certificates._backtests import Backtests
from .._certificates._backtests._trial import BOUND_ROWS, Trial
from .._certificates._certifier import earlier_backtests, earlier_metrics, issue
from .._certificates._claims import Wanted
from .._certificates._column_counts import with_histograms
from .._certificates._differences import Outcomes
from .._certificates._guards import inspect
from .._certificates._guards._held_out import HeldOut
from .._certificates._guards._surroundings import Surroundings
from .._certificates._metrics import (
    METRICS,
    WantedMetrics,
    about_event,
    metrics_to_measure,
    require_scores_for,
)
from .._certificates._provenance import Provenance
from .._certificates._rates import Units
from .._certificates._record import CHANCE_CUTS, Answers, Record
from .._certificates._samples import LabelledRows, Sample
from .._certificates._thresholds import Sweep, list_thresholds
from .._certificates._twin_record import TwinRecorder
from .._data._columns import column_at
from .._data._frames import take_rows
from .._data._inputs import Data
from .._data._notes import gathering, muted
from .._data._splitting import number_units, split_rows
from .._utils._arrays import Array, PerRow, Positions, Table, draw
from .._voters._introspection import (
    ends_frozen,
    has_frozen_part,
    innermost,
    scales_in,
    steps_of,
)
from .._voters._routing import for_rows
from .._voters._traces import traces
from .._voters._training import allow_new_categories, fit_on_labels, seeded_clone
from .._voters._weight_routing import (
    route_weights,
)
from ._plan import HOLDOUT_SHARE, Sizes, count_bound_rows
from ._rule import CertifiedRule, Rule
from ._setup import COLUMNS, SAMPLE, SPLIT, VOTERS
from ._training_data import TrainingData
from ._tuning import Scored, Tuned, Tuner
from ._wrapped_setup import WrappedSetup, needs_no_request


def _name_the_event(estimator: Any, pos_label: Any) -> None:
    """Hand the event to each scale that names none. This changes our own copy."""
    for part in scales_in(estimator):
        if part.is_trained and part.estimator.pos_label is None:
            part.estimator.pos_label = pos_label


def _require_same_event(rule: Rule, pos_label: Any) -> None:
    """A frozen card that named no event may have taken the other one."""
    vote = vars(innermost(rule.estimator)).get("_vote")
    if pos_label is None or not (vote and vote.scale) or vote.scale.pos_label is not None:
        return
    own = vote.classes.tolist()[vote.scale.event]
    if own != pos_label:
        raise ValueError(
            f"The frozen scorecard counts its points against {own!r}, and pos_label is "
            f"{pos_label!r}. Fit it again with PointScale(pos_label=...)."
        )


_SCORED_PRIOR_ROWS = 50_000
_N_SCORE_CUTS = 30


@dataclass(frozen=True)
class WrappedFit:
    """The steps of a fit of `CertifiedClassifier`."""

    setup: WrappedSetup
    source: TrainingData
    # The arguments of the estimator's `fit`. They are about all the rows of X.
    params: dict[str, Any]
    surroundings: Surroundings
    has_own_params: bool = False
    sensitive: Subgroups | None = None

    @cached_property
    def _groups(self) -> tuple[PerRow | None, int]:
        return number_units(self.source.data.groups, len(self.source.labels))

    @cached_property
    def _n_bound(self) -> int:
        """What is frozen needs prior rows only to list thresholds and values."""
        setup = self.setup
        groups, n_units = self._groups
        lists_values = setup.subgroups is not None or (self.sensitive and groups is not None)
        is_idle = self.is_frozen and setup.target is None and not lists_values
        if is_idle and isinstance(setup.size, str):
            return n_units
        share = 4 / 5 if ends_frozen(setup.estimator) else HOLDOUT_SHARE
        if isinstance(setup.size, float):
            share = setup.size
        return count_bound_rows(share, setup.size, Sizes(n_units, len(setup.classes)))

    @cached_property
    def _split(self) -> tuple[Positions, Positions]:
        groups, n_units = self._groups
        return split_rows(n_units, self._n_bound, groups, self.setup.rng(SPLIT))

    @property
    def is_frozen(self) -> bool:
        return isinstance(self.setup.estimator, FrozenEstimator)

    @cached_property
    def held_out(self) -> HeldOut:
        return self.source.held_out(self.surroundings, *self._split)

    def run(self, backtests: Backtests | None = None) -> tuple[CertifiedRule, list[Outcomes]]:
        """`backtests` are given where several models must have the same ones."""
        setup = self.setup
        prior_rows, bound_rows = self._split
        labelled = self.labelled_rows
        rule = self._train(prior_rows)
        self._show_all_spellings(rule.estimator)
        metrics = self._metrics(rule)
        expected = self._expect(rule) if rule.has_scores else None

        backtests, scored = self._score_all(rule, backtests)
        findings = inspect(self._for_guards(rule, backtests))

        prior_per_bound = min(len(prior_rows), _SCORED_PRIOR_ROWS) / max(len(bound_rows), 1)
        delta = setup.delta / findings.n_candidates
        tuner = Tuner(setup.level, setup.delta, delta, labelled, prior_per_bound)
        tuned = tuner.tune(rule, expected, scored, self._n_bound)
        answers = [tuned.rule.decide(each.own, each.target_scores) for each in scored]
        outcomes = [Outcomes(each.trial, said) for each, said in zip(scored, answers, strict=True)]
        record = self._record(rule, expected, answers[0], labelled)
        samples = self._samples(outcomes, tuned, record)
        if self.is_frozen and setup.target is None:
            samples += earlier_backtests(setup.estimator, samples, self.held_out)

        claimed_classes = labelled.classes if setup.has_class_claims else ()
        wanted = Wanted(claimed_classes, setup.costs, metrics)
        notes = [*backtests.notes, *tuned.notes]
        certificate = issue(samples, wanted, findings, setup.delta, notes=notes)
        provenance = Provenance.of(self.held_out, findings.leak)
        return CertifiedRule(tuned.rule, certificate, notes, samples, provenance), outcomes

    def _score_all(self, rule: Rule, backtests: Backtests | None) -> tuple[Backtests, list[Scored]]:
        """Score the model on the bound rows, and then a twin on the rows of each backtest."""
        if not self._n_bound:
            backtests = Backtests()
        elif backtests is None:
            backtests = Backtests.plan(self.held_out, self.setup.seed, has_twin=not self.is_frozen)
        prior_rows, bound_rows = self._split
        of_model = self._score(rule, Trial(BOUND_ROWS, None, prior_rows, bound_rows))

        def score_twin(trial: Trial) -> Scored:
            return self._score(self._twin(rule, trial), trial)

        backtests, of_twins = backtests.run(score_twin)
        return backtests, [of_model, *of_twins]

    def _samples(self, outcomes: list[Outcomes], tuned: Tuned, record: Record) -> list[Sample]:
        """The first is of the bound rows, whose `record` is given."""
        labelled = self.labelled_rows
        recorder = TwinRecorder.like(record, labelled, self.source.X)
        samples = []
        for index, (trial, answers) in enumerate(outcomes):
            sample = replace(
                labelled.sample(trial, answers),
                target=tuned.targets[index],
                record=recorder.record(trial, answers) if index else record,
                sweeps=[sweep.thinned() for sweep in tuned.sweeps[index]],
            )
            samples.append(sample)
        return samples

    @cached_property
    def labelled_rows(self) -> LabelledRows:
        setup = self.setup
        source = self.source
        groups = self._groups[0]
        prior_rows = self._split[0]
        subgroups = None
        sensitive = self.sensitive
        if setup.subgroups is not None:
            prior_table = source.X.part(prior_rows).copy()
            bins = subgroup_bins(*subgroup_column(prior_table, setup.subgroups))
            subgroups = Subgroups.of_column(bins, column_at(source.data.X, bins.position))
            kept = source.data.rows_of_X(np.arange(len(source.labels)))
            subgroups = subgroups.take(kept)
        if sensitive is not None and groups is not None:  # a value must be known beforehand
            is_listed = np.isin(sensitive.codes, sensitive.codes[prior_rows])
            sensitive = sensitive._replace(codes=np.where(is_listed, sensitive.codes, -1))

        classes = setup.classes.tolist()
        measured = metrics_to_measure(len(classes), setup.metrics or ())
        return LabelledRows(
            classes=classes,
            truth=source.labels,
            groups=groups,
            subgroups=subgroups,
            sensitive=sensitive,
            pos_label=setup.pos_label,
            metrics=measured,
        )

    def _metrics(self, rule: Rule) -> WantedMetrics:
        wanted = self.setup.metrics
        if wanted is None:
            return self._default_metrics(rule)
        if any(METRICS[name].needs for name in wanted):
            with muted():  # it will have its say about the bound rows
                answers, _ = rule.read(self.source.X.part(np.arange(1)).copy())
            require_scores_for(wanted, answers, len(rule.classes), rule.estimator)
        return wanted

    def _default_metrics(self, rule: Rule) -> WantedMetrics:
        if not (rule.has_scores and self._n_bound):
            return {}
        labels = rule.classes.tolist()
        earlier = earlier_metrics(rule.estimator, labels) if self.is_frozen else None
        if earlier:
            return about_event(earlier, labels, self.setup.pos_label)
        return self.source.default_metrics(self._split[0])

    def _train(self, rows: Positions, *, is_twin: bool = False) -> Rule:
        setup = self.setup
        data = self.source.data
        labels = self.source.labels[rows]
        present = np.unique(labels)
        if len(present) < 2 and not ends_frozen(setup.estimator):
            only = setup.classes[present].tolist()[0]
            if is_twin:
                raise ValueError(f"All its rows are of one class, {only!r}")
            raise ValueError(
                f"All the prior rows are of one class, {only!r}: the few others fell among the "
                "bound rows, since the split may not look at labels. Collect more of them."
            )

        estimator = seeded_clone(setup.estimator, setup.rng(VOTERS))
        _name_the_event(estimator, setup.pos_label)
        if is_twin:
            allow_new_categories(estimator)
        params = for_rows(self.params, data.rows_of_X(rows), data.X.shape[0])
        is_routed = get_config()["enable_metadata_routing"]
        if is_routed and "sample_weight" in params and needs_no_request(estimator):
            others = {name: value for name, value in params.items() if name != "sample_weight"}
            name = type(estimator).__name__
            params, is_routed = route_weights(estimator, name, others, params["sample_weight"])
        with config_context(enable_metadata_routing=is_routed):
            X = self.source.X.part(rows).copy()
            coded = fit_on_labels(estimator, X, labels, setup.classes, params)

        rule = Rule(estimator, setup.classes, setup.target, setup.positive, labels=coded)
        _require_same_event(rule, setup.pos_label)
        if setup.target is not None and not rule.has_scores:
            raise ValueError(
                f"target={setup.target!r} needs scores to put a threshold on, but "
                f"{type(estimator).__name__} has neither predict_proba nor decision_function."
            )
        return rule

    def _show_all_spellings(self, estimator: Any) -> None:
        """Or a vote would refuse an odd cell only if it fell among the bound rows."""
        own = vars(innermost(estimator))
        if "_vote" in own and not (steps_of(estimator) or has_frozen_part(estimator)):
            voters = own["_vote"].voters
            own["_profile"] = voters.fit_profile(self.source.X, self._groups[0])

    def _twin(self, rule: Rule, trial: Trial) -> Rule:
        if trial.fitted is None or self.is_frozen:
            return rule
        return self._train(trial.fitted, is_twin=True)

    def _score(self, rule: Rule, trial: Trial) -> Scored:
        labels = self.source.labels[trial.scored]
        if not len(labels):
            nothing = Answers(np.zeros(0, dtype=np.intp), None)
            return Scored(trial, labels, nothing, np.zeros(0), np.zeros((0, len(rule.classes))))
        X = self.source.X.part(trial.scored).copy()
        class_scores = rule.class_scores(X) if rule.goal.predicts_sets else None
        return Scored(trial, labels, *rule.read(X), class_scores)

    def _expect(self, rule: Rule) -> Sweep:
        """List the thresholds, with the counts that the prior rows foretell for the bound ones."""
        rows = self._split[0]
        if len(rows) > _SCORED_PRIOR_ROWS:
            rows = rows[draw(len(rows), _SCORED_PRIOR_ROWS, self.setup.rng(SAMPLE))]
        with muted():  # the fit has had its say about these rows
            prior = self._score(replace(rule, target=None), Trial(BOUND_ROWS, None, None, rows))
        assert prior.target_scores is not None
        is_hit = prior.is_hit(rule)
        thresholds = list_thresholds(prior.target_scores, is_hit, are_chances=rule.has_chances)
        groups = self._groups[0]
        masses = Units.of(None if groups is None else groups[rows]).masses
        sweep = Sweep.of(thresholds, prior.target_scores, is_hit, masses)
        total = sweep.hits[0] + sweep.others[0]
        return sweep.scaled(self._n_bound / (total or 1.0))

    def _for_guards(self, rule: Rule, backtests: Backtests) -> HeldOut:
        data = self.source.data
        assumptions = [wording.ROWS if data.groups is None else wording.GROUPS, wording.CLASSES]
        if data.sample_weight is not None:
            assumptions.append(wording.WEIGHTS)
        if has_frozen_part(self.setup.estimator):
            assumptions.append(wording.FROZEN_PARTS)
        if self.has_own_params:
            assumptions.append(wording.FIT_PARAMS)

        assumptions.append(wording.NOTHING_ELSE)
        held_out = replace(
            self.held_out,
            assumptions=assumptions,
            reasons=backtests.reasons,
            is_tested_in_time=backtests.is_along_time,
        )
        return _with_rule(held_out, rule, data)

    def _record(
        self, rule: Rule, expected: Sweep | None, answers: Answers, labelled: LabelledRows
    ) -> Record:
        prior_rows, bound_rows = self._split
        groups = labelled.groups
        truth = labelled.truth[bound_rows]
        units = labelled.units(bound_rows)
        cuts = CHANCE_CUTS if rule.has_chances or expected is None else _score_cuts(rule, expected)
        record = Record.of(rule.classes, truth, answers, units, score_cuts=cuts)

        # Independent rows may list their own bins, since each claim holds given their values.
        if groups is None and not len(prior_rows):
            listing = bound_rows
        else:
            listing = prior_rows
        outcomes = truth, answers.predicted
        rng = self.setup.rng(COLUMNS)
        return with_histograms(
            record=record,
            X=self.source.X,
            groups=groups,
            split=(listing, bound_rows),
            outcomes=outcomes,
            rng=rng,
        )


def _with_rule(held_out: HeldOut, rule: Rule, data: Data) -> HeldOut:
    def outputs(X: Table) -> Array:
        answers, target_scores = rule.read(X)
        if rule.goal.predicts_sets:
            return rule.class_scores(X)
        if answers.class_scores is not None:
            return np.c_[answers.predicted, answers.class_scores]
        if rule.target is None:
            return answers.predicted
        return np.c_[answers.predicted, target_scores]

    if ends_frozen(rule.estimator) and len(data.X.shape) < 3:
        with gathering():
            found = traces(rule.estimator, take_rows(data.X, data.kept))
        held_out = replace(held_out, traces=found)
    vote = vars(rule.estimator).get("_vote")  # not that of a frozen one, which `getattr` would give
    is_by_rank = vote is not None and vote.voters.ignores_scale
    return replace(held_out, outputs=None if is_by_rank else outputs, is_by_rank=is_by_rank)


def _score_cuts(rule: Rule, expected: Sweep) -> Array:
    stride = math.ceil(len(expected.thresholds) / _N_SCORE_CUTS)
    cuts = expected.thresholds[::stride]
    if len(rule.classes) > 2 or rule.positive == 1:
        return cuts
    return np.unique([-cuts, cuts])  # the target scores have another sign than the scores, or none
