"""Break the guarantee on purpose, one line at a time, and require the tests to notice.

`make faults` runs it. Each fault is made in a copy of the project, and names the tests to run so
that the whole list takes minutes. Arguments keep only the faults whose file contains one of them.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
CERTIFICATE = "certificates/test_certificate.py"
CERTIFY = "estimator/test_certify.py"
CONTRACT = "model/test_voter_contract.py"
COPIES = "certificates/test_copies.py"
COVERAGE = "certificates/test_coverage.py"
DASK = "fit/test_distributed.py"
DETAILS = "certificates/test_details.py"
KERNELS = "compiled/test_kernels.py"
EXPORTS = "export/test_agreement.py"
GROUPS = "certificates/test_groups.py"
GUARDS = "estimator/test_guards.py"
LEAKS = "fit/test_independence.py"
NAMED = "bounds/test_named_bounds.py bounds/test_reference.py"
RELATED = "certificates/test_related_rows.py"
STREAMS = "fit/test_streaming.py"
SURROUNDINGS = "certificates/test_surroundings.py"
TARGETS = "certificates/test_targets.py"
WRAPPED_LEAKS = "fit/test_wrapped_independence.py"

# For each file: the right code, the wrong code, and the arguments for pytest.
FAULTS = {
    # Shares of δ, and other prices.
    "_certificates/_gaps.py": [
        ("delta / len(RATES)", "delta", "certificates/test_gaps.py"),
    ],
    "_certificates/_sets.py": [
        ("delta * TARGET_SHARE * weight", "delta * TARGET_SHARE", "certificates/test_sets.py"),
    ],
    "_certificates/_bands.py": [
        ("(2 * (n_bins + -(-n_bins // 2)))", "2", "report/test_signing.py"),
    ],
    "_certificates/_sequential.py": [
        ("math.log(stake)", "0.0", "estimator/test_monitor.py"),
    ],
    "_estimator/_compare.py": [
        (" / len(pairs)", "", "estimator/test_compare.py"),
    ],
    "_certificates/_certificate.py": [
        ("len(self.methods))", "1)", CERTIFICATE),
        ("n_parts = self.n_candidates * ", "n_parts = ", CERTIFY),
        ("self.n_calls * (self.n_calls + 1)", "self.n_calls + 1", f"{STREAMS} -k share"),
        ("0.0 if self.withheld else ", "", f"{SURROUNDINGS} -k follows"),
        ("name: max(", "name: min(", f"{COPIES} -k larger"),
        ("{label: min(each[label]", "{label: max(each[label]", f"{COPIES} -k other_claim"),
    ],
    "_certificates/_details.py": [
        ("2 * len(self.classes or ()) +", "len(self.classes or ()) +", DETAILS),
        (" + (self.cost is not None)", "", DETAILS),
        (" + (self.subgroups is not None)", "", DETAILS),
        (" / max(len(parts), 1)", "", DETAILS),
        (" / self.target.n_classifiers", "", f"{TARGETS} -k pay"),
        (" / self.target.n_thresholds", "", f"{TARGETS} -k abstention"),
    ],
    "_certificates/_rates.py": [("math.log(2 / delta)", "math.log(1 / delta)", DETAILS)],
    "_certificates/_groups.py": [
        ("math.log(len(stakes)) - ", "-", f"{GROUPS} -k plain"),
        ("> cost * (1 + 1e-9)", "> cost / 2", f"{GROUPS} -k plain"),
    ],
    "_certificates/_target.py": [("        held *= passed\n", "", f"{TARGETS} -k inherits")],
    "_certificates/_drift.py": [("2 * len(tails) *", "2 *", "estimator/test_check.py -k fisher")],
    "_certificates/_holdout.py": [
        ("- math.log(delta)", "- math.log(1.5 * delta)", f"{COVERAGE} -k as_often"),
        ("evidence.grouped or ", "", "estimator/test_released.py -k groups"),
        ("round(error * m)", "int(error * m)", f"{CERTIFY} {CONTRACT}"),
    ],
    "_certificates/_margin.py": [
        ("evidence, delta / 2)", "evidence, delta)", CERTIFICATE),
        ("delta / 2, unlabeled", "delta, unlabeled", CERTIFICATE),
        ("(2 * noise_levels**2)", "(4 * noise_levels**2)", f"{CERTIFICATE} -k margin"),
    ],
    "_certificates/_occam.py": [(", evidence.code_length)", ")", CERTIFICATE)],
    "_estimator/_guarantees.py": [
        ("certificate._budget(delta)", "delta", f"{STREAMS} -k share"),
    ],
    "bounds/_margin.py": [
        ("len(kls) * len(thresholds)", "len(kls)", f"{CERTIFICATE} -k margin"),
    ],
    "bounds/_lacasse.py": [("n_events=2", "n_events=1", NAMED)],
    "bounds/_germain.py": [("math.log(2) + log_xi(n)", "log_xi(n)", NAMED)],
    "bounds/_second_order.py": [("math.log(2) + log_two_sqrt(n)", "log_two_sqrt(n)", NAMED)],
    "bounds/_gibbs.py": [("delta=half_delta", "delta=delta", NAMED)],
    # Reserved rows that leak.
    "_fit/_wrapped.py": [
        ("scored = prior", "scored = np.r_[prior, bound]", WRAPPED_LEAKS),
        (
            "reserved.units) for each in scores]",
            "reserved.units) for each in scores[:1] * 2]",
            f"{COPIES} -k both",
        ),
        ("setup.delta / findings.n_candidates", "setup.delta", f"{SURROUNDINGS} -k price"),
        ("subgroup_column(base.X,", "subgroup_column(data.X,", WRAPPED_LEAKS),
    ],
    "_fit/_empirical.py": [
        ("problem.reserved is None and not (", "True or (", "certificates/test_calibrated.py"),
    ],
    "_fit/_split.py": [
        (
            "return np.flatnonzero(~is_reserved),",
            "return np.flatnonzero(~is_reserved | (is_reserved.cumsum() == 1)),",
            LEAKS,
        ),
        (
            "1 / (sizes[units] * len(sizes))",
            "np.full(n_rows, 1 / n_rows)",
            f"{CERTIFICATE} -k groups",
        ),
    ],
    "_fit/_setup.py": [
        (
            "bends_a_scale(steps := self.surroundings.steps)",
            "not [steps := self.surroundings.steps]",
            f"{SURROUNDINGS} -k harmless_step",
        ),
        ("self.data.X.shape[1], reserved)", "self.data.X.shape[1], reserved[:0])", LEAKS),
        (
            "self.labels[rows], len(classes), self.sample_weight(rows)",
            "self.labels, len(classes), None",
            LEAKS,
        ),
    ],
    "_fit/_plan.py": [
        ("(is_holdout or not objective.learns", "(True or not objective.learns", LEAKS),
        (" and self.traits.is_single and not self.signed", "", f"{LEAKS} -k list"),
        (" and not sizes.weighted", "", "fit/test_plan.py"),
    ],
    "_fit/_finish.py": [
        (" if plan.weighs_on_reserved else None", "", LEAKS),
        ("None if plan.reserves_all else cast.base", "cast.base", f"{LEAKS} -k streams"),
        ("n_rows if groups is None else len(np.unique(groups))", "n_rows", CERTIFICATE),
        ("kl_divergence(q, prior),", "0.0,", f"{CONTRACT} -k claim"),
        ("0.0 if proof.unseen else stored_code_length(coef)", "0.0", CERTIFICATE),
    ],
    "_fit/_priors.py": [("problem.base, problem", "problem.parts[-1], problem", LEAKS)],
    "_fit/_streaming.py": [
        ("[batch.take(np.flatnonzero(~offered)),", "[batch,", f"{LEAKS} -k streams"),
        ("= np.flatnonzero(~offered), np", "= np.arange(len(offered)), np", f"{LEAKS} -k streams"),
        ("certification=stream.certification", "", f"{STREAMS} -k route"),
    ],
    "_fit/_distributed.py": [
        ("reserved[:0] if plan.reserves_all else reserved", "reserved[:0]", f"{LEAKS} -k dask"),
        ("if first.digests == second.digests:", "if True:", f"{DASK} -k leaks_no_row"),
        ("base.class_moments()", "rows.class_moments()", f"{LEAKS} -k dask"),
    ],
    "_data/_tables.py": [
        ("some if self._rows is None else self._rows[some]", "some", f"{LEAKS} -k large_data"),
    ],
    "_voters/_ensembles.py": [("codes[bag, member]", "codes[bag[1:], member]", "voters -k loop")],
    # Guards that are taken away.
    "_certificates/_guards/__init__.py": [
        ("    batch_dependence,\n", "", f"{GUARDS} -k on_the_batch"),
        ("    copies,\n", "", f"{COPIES} -k heart"),
        ("    recurring_unit,\n", "", f"{RELATED} -k recurring"),
        ("    drift_along_a_date,\n", "", f"{RELATED} -k drift"),
        (" or reasons.get(groups_of_a_search)", "", f"{GUARDS} -k kept_its_groups"),
    ],
    "_certificates/_guards/_callers.py": [
        ('    "sklearn.multiclass.",\n', "", f"{SURROUNDINGS} -k dropped"),
    ],
    "_certificates/_guards/_surroundings.py": [
        ("max(len(tried), len(settings) *", "max(1, len(settings) *", f"{GUARDS} -k nested"),
    ],
    "_certificates/_guards/_steps.py": [
        ("_dropped(step) == _dropped(refitted)", "True", f"{SURROUNDINGS} -k could_matter"),
        ("for each in (False, True)", "for each in (False, False)", f"{GUARDS} -k refitted"),
    ],
    "_certificates/_guards/_copies.py": [
        ("np.bincount(which, ~is_bound) == 0", "is_bound[first]", f"{COPIES} -k larger"),
        (" * chances[own] <= least", " <= 1", f"{COPIES} -k oversampled"),
    ],
    "_certificates/_guards/_stream.py": [
        ("self.sketch.overlaps(sketch)", "False", f"{GUARDS} -k comes_again"),
        ("if _differ(earlier, recent):", "if False:", f"{GUARDS} -k sorted_by_label"),
    ],
    "_estimator/_wrappers.py": [
        ("vote.provenance.leak or ", "", f"{GUARDS} -k changed_after"),
        ("if in_pipeline and", "if False and", f"{GUARDS} -k changed_after"),
        ("type(model) is kind", "isinstance(model, kind)", f"{GUARDS} -k exact"),
    ],
    "_estimator/_fresh_rows.py": [
        ("traces=found,", "", f"{GUARDS} -k own_rows"),
        ("last._fitted().is_grouped", "False", f"{GUARDS} -k without_their_groups"),
    ],
    "_voters/_precomputed.py": [("if rows.may_learn:", "if True:", f"{LEAKS} -k labellers")],
    # A `predict` that is not the vote that was certified.
    "_compiled/_trees.py": [
        ("bitwise_count(flips).sum(axis=1) == 1", "bitwise_count(flips).sum(axis=1) <= 3", KERNELS),
    ],
    # Roundings to the wrong side.
    "_certificates/_wording.py": [
        ("ROUND_CEILING if up", "ROUND_FLOOR if up", f"{CERTIFICATE} -k sentences")
    ],
    "_matrices/_matrix.py": [
        ("> _TIE", ">= 0", f"{CERTIFICATE} -k tie"),
        ("> _TIE", "> 0", f"{GUARDS} -k rounding"),
    ],
    "_matrices/_gaussian.py": [
        (
            "uncentred + _VARIANCE_PADDING",
            "uncentred - _VARIANCE_PADDING",
            f"{CERTIFICATE} -k margin",
        ),
    ],
    # An export that differs from the model on some row.
    "export/_program.py": [
        ("        return 1\n", "        return 0\n", f"{EXPORTS} -k tie_goes"),
        (
            "return _least_total(vote, lambda chances: chances[1] >= rule",
            "return _least_total(vote, lambda chances: chances[1] > rule",
            f"{EXPORTS} -k exactly_at",
        ),
    ],
    "_tables/_level_groups.py": [
        (
            "total - counts.sums(rows), 0",
            "total, 0",
            "tables/test_many_levels.py -k without_the_labels",
        )
    ],
    "_compiled/_boosting.py": [
        (
            "(tree[leaf, 1] + tree[leaf, 2]) * _HALF",
            "tree[leaf, 0]",
            "voters/test_monotone.py -k tree",
        )
    ],
    "export/_sql_cells.py": [("exp.LTE", "exp.LT", f"{EXPORTS} -k precision_of_fit")],
    "export/_sql_parts.py": [("{given:.17e}", "{given:.14e}", f"{EXPORTS} -k precision_of_fit")],
    "export/_onnx_inputs.py": [('"Greater"', '"GreaterOrEqual"', f"{EXPORTS} -k precision_of_fit")],
    "_compiled/_bins.py": [("= -thresholds", "= -thresholds * (1 + 2e-16)", KERNELS)],
    "bounds/_binomial.py": [("high * (1 + 1e-12)", "high * (1 - 1e-12)", "bounds")],
    "bounds/_higher_order.py": [
        ("np.ceil(wrong", "np.floor(wrong", "bounds/test_higher_order.py"),
        (" + math.log(len(GRID))", "", "bounds/test_higher_order.py"),
    ],
    "bounds/_kl.py": [
        ("(1 + ROUNDING))", "(1 - ROUNDING))", "bounds/test_kl.py"),
        ("* (1 - ROUNDING)", "* (1 + ROUNDING)", "bounds/test_kl.py"),
        ("value + ROUNDING", "value - ROUNDING", "bounds"),
        ("math.log(xi) + 1e-13", "math.log(xi) - 1e-13", "bounds/test_kl.py"),
    ],
}


def is_caught(fault):
    name, right, wrong, tests = fault
    with tempfile.TemporaryDirectory() as folder:
        for part in ("cbound_sklearn", "tests", "benchmarks", "docs"):
            skipped = shutil.ignore_patterns(
                "*.pyc", "_build", "images"
            )  # not the compiled kernels
            shutil.copytree(ROOT / part, Path(folder, part), ignore=skipped)
        shutil.copy(ROOT / "pyproject.toml", folder)
        path = Path(folder, "cbound_sklearn", name)
        source = path.read_text(encoding="utf-8")
        if source.count(right) != 1:
            print(f"STALE   {name}: {right!r} stands {source.count(right)} times", flush=True)
            return False
        path.write_text(source.replace(right, wrong), encoding="utf-8")
        command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=line", *tests.split()]
        command += ["-m", "not exhaustive and not postgres"]
        run = subprocess.run(command, cwd=Path(folder, "tests"), capture_output=True, text=True)
    # A fault that merely crashes the code would prove nothing about the assertions.
    caught = run.returncode == 1 and "assert" in run.stdout.lower()
    by = "".join(re.findall(r"^FAILED (\S+)", run.stdout, re.M))
    print(f"{'caught ' if caught else 'MISSED '} {name}: {right!r} → {wrong!r} {by}", flush=True)
    return caught


if __name__ == "__main__":
    chosen = [name for name in FAULTS if any(part in name for part in sys.argv[1:] or [""])]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(is_caught, [(name, *f) for name in chosen for f in FAULTS[name]]))
    print(f"{sum(found)} of {len(found)} faults were caught.")
    sys.exit(not all(found))
