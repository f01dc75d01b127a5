"""Backtest a vote: fit twins of it, with no certificate, and record what they do on other rows."""

from dataclasses import dataclass, field, replace

from .._certificates._backtests import Backtests
from .._certificates._backtests._trial import WITHOUT_COPIES, Trial
from .._certificates._guards._held_out import HeldOut
from .._certificates._metrics import metrics_to_measure
from .._certificates._named_bounds import BoundRows
from .._certificates._rates import Units
from .._certificates._record import Histogram, Record
from .._certificates._samples import LabelledRows, Sample
from .._certificates._twin_record import TwinRecorder
from .._data._splitting import unit_shares
from .._linear._rows import Rows
from .._voters._family import PriorRows
from ._certifying import Backtested, measure
from ._plan import Proof
from ._setup import FitSetup
from ._split import Split
from ._training_data import TrainingData
from ._vote import FittedVote
from ._weighing import weigh_voters


@dataclass(frozen=True)
class Twins:
    """The learner, and the rows in memory from which its twins are made."""

    setup: FitSetup
    source: TrainingData
    held_out: HeldOut
    # The histograms of the bound rows, if there is no record of them to go by.
    columns: list[Histogram] = field(default_factory=list)

    def backtest(self, vote: FittedVote | None, proof: Proof, record: Record | None) -> Backtested:
        """`record` is that of the bound rows. Before there are any, there is no `vote` either."""
        source = self.source
        classes = source.classes.tolist()
        metrics = metrics_to_measure(len(classes))
        labelled = LabelledRows(classes, source.labels, source.data.groups, metrics=metrics)
        recorder = TwinRecorder.like(record, labelled, source.X, self.columns)

        def score(trial: Trial) -> Sample:
            twin = vote if trial.fitted is None else self._fit(trial)
            assert twin is not None
            votes = twin.voters.votes(*source.X.part(trial.scored).uncopied(), self.setup.n_jobs)
            rows = Rows(votes, source.labels[trial.scored], len(source.classes))
            scored = _unseen(twin, rows)
            answers = twin.answers(scored.vote)
            sample = labelled.sample(trial, answers)
            if trial.kind == WITHOUT_COPIES:  # the named bounds rest on independent rows too
                measured = measure(twin, replace(proof, unseen=True), scored)
                sample = replace(measured, counts=sample.counts)
            return replace(sample, record=recorder.record(trial, answers))

        done, samples = Backtests.plan(self.held_out, self.setup.seed).run(score)
        return Backtested(samples, done.reasons, done.notes)

    def _fit(self, trial: Trial) -> FittedVote:
        assert trial.fitted is not None
        self.setup.say(f"backtesting: {trial.kind}")
        settings = replace(self.setup.settings, certification=None)
        setup = replace(self.setup, settings=settings, say=PriorRows.say)
        keys = self.held_out.keys if self.held_out.copies is not None else None
        known = HeldOut(keys=None if keys is None else keys.take(trial.fitted))
        split = Split.draw(setup, self.source.part(trial.fitted), known)
        return weigh_voters(split.plan, split.collect_votes(*split.fit_voters())).vote


def _unseen(twin: FittedVote, rows: Rows) -> BoundRows:
    return BoundRows(
        rows=rows,
        shares=unit_shares(len(rows), None),
        n_samples=len(rows),
        units=Units(),
        layout=twin.layout,
        coef=twin.coef,
    )
