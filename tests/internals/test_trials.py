"""How each backtest divides the rows, on cases small enough to work out by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm

from cbound_sklearn._certificates._backtests import Backtests
from cbound_sklearn._certificates._backtests._later_rows import (
    _first_later,
    _name,
    _period_starts,
    along_time,
    find_times,
    in_order_of_the_rows,
    own_periods,
)
from cbound_sklearn._certificates._backtests._new_units import (
    _agreement,
    _as_names,
    _number_units,
    declared_categories,
    find_keys,
    for_new_units,
    without_copies,
)
from cbound_sklearn._certificates._backtests._trial import Survey, Trial, at_most, most_twin_rows
from cbound_sklearn._certificates._guards._held_out import HeldOut
from cbound_sklearn._certificates._guards._surroundings import Surroundings
from cbound_sklearn._certificates._pooling import over_periods, over_units
from cbound_sklearn._certificates._rates import Rate
from cbound_sklearn._data._cells import TIME
from cbound_sklearn._data._columns import Column
from cbound_sklearn._data._field import Field
from cbound_sklearn._data._frames import SomeRows
from cbound_sklearn._data._times import DAY, Clock, Times


def rng():
    return np.random.default_rng(0)


def times_of(values):
    return Times(Clock("when", Field()), np.asarray(values, dtype=float))


def survey_of(**columns):
    return Survey(SomeRows(pd.DataFrame(columns)))


@pytest.mark.parametrize(
    ("sizes", "first"),
    [
        ([10, 10, 10, 10], 2),
        ([50, 10, 10, 30], 1),
        ([10, 90], 1),
        # The twin gives up rows for a second later period, down to a quarter of them.
        ([25, 25, 50], 1),
        ([24, 26, 50], 2),
        ([5, 25, 20, 50], 2),
        ([5, 15, 30, 50], 3),
    ],
)
def test_the_twin_gets_about_the_earlier_half(sizes, first):
    assert _first_later(np.array(sizes)) == first


@pytest.mark.parametrize(
    ("times", "starts"),
    [
        (np.arange(10), [0, 5]),
        (np.arange(44), [0, 22]),
        (np.arange(45), [0, 15, 30]),
        (np.arange(800), np.arange(0, 800, 100)),
        (np.repeat([3, 4, 5], [98, 1, 1]), [3, 4]),
        (np.repeat([3, 4, 5], [20, 1, 1]), [3, 4]),
        (np.full(40, 7), [7]),
    ],
)
def test_periods_have_about_as_many_rows_each(times, starts):
    assert_array_equal(_period_starts(times.astype(float)), starts)


def test_the_twin_learns_from_earlier_rows_and_is_scored_on_later_periods():
    values = rng().permutation(np.r_[np.arange(10, 190, 2), [np.nan] * 4])
    trial = along_time(times_of(values), has_twin=True, rng=rng())
    assert (trial.kind, trial.column, trial.first_time) == ("time", "when", 10)
    assert_array_equal(trial.fitted, np.flatnonzero(values < 100))
    assert_array_equal(trial.scored, np.flatnonzero(values >= 100))
    assert_array_equal(trial.blocks, (values[trial.scored] - 100) // 30)
    assert_array_equal(trial.times.values, values[trial.scored])
    assert trial.names == ["100 to 128", "130 to 158", "160 to 188"]
    assert trial.period == "30 in its units"


def test_without_a_twin_all_the_rows_are_scored():
    trial = along_time(times_of([5, 1, 1, 5]), has_twin=False, rng=rng())
    assert trial.fitted is None
    assert (trial.scored.tolist(), trial.blocks.tolist()) == ([0, 1, 2, 3], [1, 0, 0, 1])
    assert along_time(times_of([5, 5, np.nan]), has_twin=False, rng=rng()) is None


def test_one_later_period_is_as_long_as_the_step_to_it():
    trial = along_time(times_of(np.repeat([1, 2, 9], [5, 45, 50])), has_twin=True, rng=rng())
    assert (trial.names, trial.period) == (["9"], "7 in its units")


def test_the_order_of_the_rows_is_counted_in_rows():
    trial = along_time(in_order_of_the_rows(60), has_twin=True, rng=rng())
    assert (trial.column, trial.period) == ("the order of the rows", "15 rows")
    assert trial.names == ["31 to 45", "46 to 60"]
    assert (trial.first_time, len(trial.fitted)) == (1, 30)


def test_a_period_of_a_week_or_more_is_named_by_its_days():
    clock, times = Clock("when", Field(TIME)), np.array([3600.0, DAY + 3600])
    assert _name(clock, times, 7 * DAY) == "1970-01-01 to 1970-01-02"
    assert _name(clock, times, 6 * DAY) == "1970-01-01T01:00:00 to 1970-01-02T01:00:00"


def test_the_bound_rows_are_cut_into_twice_as_many_periods():
    values = np.r_[np.nan, np.arange(1599.0)]
    trial = own_periods(times_of(values), np.r_[0, np.arange(1, 1600, 2)], rng())
    assert (trial.kind, trial.column, trial.fitted) == ("own periods", "when", None)
    assert_array_equal(trial.scored, np.arange(1, 1600, 2))
    assert_array_equal(trial.blocks, np.arange(800) // 50)
    assert_array_equal(trial.times.values, values[trial.scored])
    assert own_periods(times_of([4, 4, 5]), np.arange(2), rng()) is None
    assert own_periods(times_of([np.nan, 4]), np.arange(1), rng()) is None


def test_large_tables_are_sampled(override):
    assert [most_twin_rows(n_rows) for n_rows in (10, 80_000, 400_000)] == [20_000, 20_000, 100_000]
    assert_array_equal(at_most(np.arange(5), 5, None), np.arange(5))
    override("_TWIN_ROWS", 30)
    override("_SCORED_ROWS", 20)
    values = np.arange(200.0)
    trials = [
        along_time(times_of(values), has_twin=True, rng=rng()),
        for_new_units(Column("key", values // 2), has_twin=True, rng=rng()),
        without_copies(values // 2, has_twin=True, rng=rng()),
    ]
    for trial in trials:
        assert (len(set(trial.fitted)), len(set(trial.scored))) == (50, 20)
        assert not set(trial.fitted) & set(trial.scored)
    assert len(own_periods(times_of(values), np.arange(200), rng()).scored) == 20


def test_the_time_is_the_latest_column_that_varies_and_that_most_rows_have():
    days = pd.Series(pd.date_range("2020-01-01", periods=10))
    later = days + pd.Timedelta(days=100)
    survey = survey_of(
        size=np.arange(10),
        born=days - pd.Timedelta(days=9000),
        opened=days.where(np.arange(10) < 5),
        closed=later.where(np.arange(10) < 4),
        extracted=pd.Timestamp("2024-01-01"),
    )
    times, position = find_times(survey, 10)
    assert (position, times.clock.column) == (2, "opened")
    assert_array_equal(times.values, np.r_[DAY * np.arange(18262, 18267), [np.nan] * 5])
    assert find_times(survey_of(size=np.arange(10)), 10) is None


def test_new_units_are_three_tenths_of_them_whole_and_in_twenty_blocks():
    keys = rng().permutation(np.arange(300) // 3)
    trial = for_new_units(Column("key", keys), has_twin=True, rng=rng())
    assert (trial.kind, trial.column) == ("units", "key")
    assert sorted([*trial.fitted, *trial.scored]) == list(range(300))
    assert (len(set(keys[trial.scored])), len(set(keys[trial.fitted]))) == (30, 70)
    assert len(set(zip(keys[trial.scored], trial.blocks, strict=True))) == 30
    assert list(map(len, trial.parts)) == [6] * 10 + [3] * 10
    fresh = for_new_units(Column("key", keys), has_twin=False, rng=rng())
    assert fresh.fitted is None and len(fresh.scored) == 300


def test_units_are_numbered_as_they_come_and_a_row_without_one_is_its_own():
    cells = np.array(["b", None, "a", "b", None, "a"], dtype=object)
    assert _number_units(Column("key", cells)).tolist() == [0, 1, 2, 0, 3, 2]


def test_no_scored_row_has_a_copy_that_the_twin_saw_or_that_is_scored_too():
    hashes = rng().permutation(np.r_[np.arange(40), np.arange(10)])
    trial = without_copies(hashes, has_twin=True, rng=rng())
    assert (trial.kind, trial.column, trial.blocks) == ("copies", None, None)
    assert trial.copied_share == pytest.approx(0.2)
    assert len(set(hashes[trial.scored])) == len(trial.scored) == 12
    assert_array_equal(trial.fitted, np.flatnonzero(~np.isin(hashes, hashes[trial.scored])))
    rescaled = without_copies(-hashes, has_twin=True, rng=rng())
    assert_array_equal(rescaled.scored, trial.scored)
    assert len(without_copies(hashes, has_twin=False, rng=rng()).scored) == 40


@pytest.mark.parametrize(
    ("cells", "may_name_units"),
    [
        (np.arange(20), True),
        (np.arange(19), False),
        (np.r_[np.arange(200), 0.5], False),
        ([f"customer {letter}" for letter in "abcdefghijklmnopqrst"], True),
        ([f"customer {letter}" for letter in "abcdefghijklmnopqrs"], False),
        ([f"${number}" for number in range(300)], True),
        ([f"${number}.50" for number in range(300)], False),
        ([f"2020-01-{day:02}" for day in range(1, 31)], False),
    ],
)
def test_only_whole_numbers_and_names_can_be_keys(cells, may_name_units):
    column = Column("key", np.array(cells, dtype=object) if isinstance(cells, list) else cells)
    assert (_as_names(column) is not None) == may_name_units


def test_agreement_is_a_two_sample_z_score():
    values = np.arange(120) // 3
    labels = values % 2
    labels[:30:3] ^= 1
    # Each of the first two rows of 39 values, against its next row and its peer of the next value.
    within, between = 10 / 78, 77 / 78
    share = (within + between) / 2
    z, n_values = _agreement(values, labels)
    assert z == pytest.approx((between - within) / np.sqrt(2 * share * (1 - share) / 78))
    assert n_values == 40
    assert _agreement(values, (values >= 20).astype(int)) == (0, 40)  # as an age would


def test_a_quantity_whose_neighbours_are_nearly_as_alike_is_no_key():
    values = np.arange(4000) // 20
    chances = np.where(values // 10 % 2, 0.9, 0.1)
    assert _agreement(values, (rng().random(4000) < chances).astype(int)) == (0, 200)


def test_a_time_that_was_named_needs_two_later_periods():
    for n_times, is_enough in [(2, False), (3, True)]:
        times = times_of(np.repeat(np.arange(n_times), 30))
        planned = Backtests()
        planned._add_along_time(along_time(times, has_twin=True, rng=rng()), times, is_named=True)
        assert len(planned.trials) == is_enough
        assert is_enough or "too few periods in 'when'" in planned.reasons[0]


@pytest.mark.parametrize(
    ("sizes", "are_units"),
    [
        ([2] * 20, True),
        ([2] * 19, False),
        ([1] * 50, False),
        ([30] + [2] * 35, True),
        ([31] + [2] * 34 + [1], False),
        ([18] * 10 + [2] * 10, True),
        ([19] + [18] * 9 + [2] * 10, False),
    ],
)
def test_few_or_uneven_values_are_no_units(sizes, are_units):
    values = np.repeat(np.arange(len(sizes)), sizes)
    assert (_agreement(values, values % 2) is not None) == are_units


def test_the_clearest_key_and_the_finest_clear_one_are_both_found():
    draws, rows = rng(), np.arange(3000)
    product, customer = rows % 50, rows // 5
    by_product, by_customer = draws.integers(2, size=50), draws.integers(2, size=600)
    labels = np.where(draws.random(3000) < 0.6, by_product[product], by_customer[customer])
    survey = survey_of(noise=draws.integers(900, size=3000), customer=customer, product=product)
    assert find_keys(survey, labels, rows, set()) == [2, 1]
    assert find_keys(survey, labels, rows, {2}) == [1]
    assert find_keys(survey_of(product=product, customer=customer), labels, rows, set()) == [0, 1]
    assert find_keys(survey, labels, rows, {1, 2}) == []
    assert declared_categories(survey, [["product"], ["gone"], [0]], ["a", "b", "product"]) == {
        0,
        2,
    }


def test_a_table_without_a_key_seldom_gets_one_however_many_columns_it_has():
    n_wrong = 0
    for seed in range(40):
        draws = np.random.default_rng(seed)
        survey = Survey(SomeRows(draws.integers(100, size=(400, 20))))
        n_wrong += bool(find_keys(survey, draws.integers(2, size=400), np.arange(400), set()))
    # Without sharing it among the columns, it would be 16.
    assert n_wrong <= 40 * 0.025 + norm.isf(1e-3)


def test_a_survey_skips_measurements_and_rows_that_were_dropped():
    X = np.column_stack([np.arange(50) / 2, np.arange(50), np.arange(50) + 100])
    survey = Survey(SomeRows(X, np.arange(1, 50, 2)))
    assert (list(survey.columns), survey.n_columns, len(survey.rows)) == ([1, 2], 3, 25)
    assert_array_equal(survey.columns[1].numbers(), np.arange(1, 50, 2))
    assert survey.whole_column(2, np.array([0, 3])).numbers().tolist() == [101, 107]
    assert_array_equal(survey.whole_column(2).numbers(), np.arange(101, 150, 2))
    assert Survey(None).columns == Survey(SomeRows(X[:, :1])).columns == {}


def test_a_survey_lists_the_index_after_the_columns():
    frame = pd.DataFrame({"size": [1, 2, 3]}, index=pd.Index([7, 8, 9], name="key"))
    survey = Survey(SomeRows(frame))
    assert {j: column.name for j, column in survey.columns.items()} == {0: "size", 1: "key"}
    assert survey.whole_column(1).numbers().tolist() == [7, 8, 9]


def test_each_kind_of_trial_pools_its_blocks_in_its_own_way():
    def pooled(kind, rates, fitted):
        return Trial(kind, "it", fitted, np.arange(3), np.arange(3)).pooled(rates, 0.05)

    uneven = [Rate(failures, 100) for failures in (5, 20, 40)]
    alike = [Rate(failures, 100) for failures in (14, 20, 25)]
    twin = np.arange(9)
    assert pooled("units", uneven, twin) == over_units(uneven, 0.05)
    assert pooled("time", uneven, twin) == over_periods(uneven, 0.05)
    # A model that is scored itself has no margin, and gets a tenth of δ.
    assert pooled("time", uneven, None).drift == pytest.approx(over_periods(uneven, 0.005).drift)
    assert pooled("own periods", uneven, None) == pooled("time", uneven, None)
    assert pooled("own periods", alike, None).drift == 0 < pooled("time", alike, None).drift
    assert Trial("copies", None, twin, np.arange(3)).pooled(uneven[:1], 0.05) == uneven[0]


@pytest.mark.parametrize(
    ("kind", "column", "what", "cure"),
    [
        ("time", None, "along time,", "time=False"),
        ("own periods", "day", "along 'day',", "time=False"),
        ("units", "key", "on new values of 'key',", "groups="),
        ("copies", None, "without the copies of rows,", "Drop the copies"),
    ],
)
def test_a_twin_that_fails_gives_a_reason_and_the_others_go_on(kind, column, what, cure):
    failing, working = Trial(kind, column, None, np.arange(1)), Trial("units", "ok", None, [])

    def score(trial):
        if trial is failing:
            raise ValueError("It is\n  too small.")
        return "scored"

    done, results = Backtests([failing, working], ["earlier"]).run(score)
    assert ([trial.column for trial in done.trials], results) == (["ok"], ["scored"])
    earlier, reason = done.reasons
    assert earlier == "earlier"
    assert all(part in reason for part in (what, "(ValueError: It is too small).", cure))


@pytest.mark.parametrize(
    ("has_twin", "kinds"), [(True, ["time", "own periods", "units"]), (False, ["time", "units"])]
)
def test_the_plan_repeats_and_does_not_take_the_time_for_a_key(has_twin, kinds):
    rows, draws = np.arange(2000), rng()
    X = pd.DataFrame({"day": rows // 40, "key": draws.integers(100, size=2000)})
    labels = np.where(rows % 3, draws.integers(2, size=50)[X["day"]], X["key"] % 2)
    held_out = HeldOut(
        surroundings=Surroundings(),
        X=SomeRows(X),
        labels=labels,
        bound_rows=rows[::5],
        time=Times(Clock("day", Field()), X["day"].to_numpy(float)),
    )
    first, second = (Backtests.plan(held_out, 0, has_twin=has_twin).trials for _ in range(2))
    assert [trial.kind for trial in first] == kinds
    assert first[-1].column == "key"
    assert_array_equal(first[-1].blocks, second[-1].blocks)
