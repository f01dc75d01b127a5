"""Copy the README's figures from the manual's tables, so that both come from the same run."""

from benchmarks.tables import publish, published

MODELS = {
    "AdaBoost": "AdaBoost, 200 stumps",
    "XGBoost": "XGBoost",
    "LightGBM": "LightGBM",
    "CatBoost": "CatBoost",
    "ChimeraBoost": "ChimeraBoost",
    "stumps": "Ours: stumps, the default",
    "`Trees()`": "Ours: `Trees()`",
    '`"auto"`': 'Ours: `"auto"`',
}


def figures(table, row, column):
    """Return those of one cell. The row is named by how it starts."""
    header, rows = published(table)
    line = next(line for line in rows if line[0].startswith(row))
    return line[header.index(column)].split(" / ")


def figure_below(table, row, column):
    header, rows = published(table)
    position = next(index for index, line in enumerate(rows) if line[0].startswith(row))
    return rows[position + 1][header.index(column)]


def errors():
    header = ["Mean test error", "26 sets, two classes", "11 with more", "9 messy ones"]
    rows = [[title, *figures("accuracy", model, "error")] for model, title in MODELS.items()]
    certified = '`"auto"`, certified'
    rows.append(["The same with a certificate", *figures("accuracy_certified", certified, "error")])
    rows.append(["Certified at most", *figures("accuracy_certified", certified, "certificate")])
    return header, rows


def speeds():
    small = figures("tree_suites", "all three", "fit, times as fast")[0]
    large = figures("large_tables", "`Trees()`, certified", "times as fast")[0]
    loss = figures("large_tables", "`Trees()`, certified", "log-loss over its")[0]
    wait = figures("compiling", "`Trees()`", "once on a machine")[0]
    rows = [
        ["Fits those 46 sets, times as fast as LightGBM", small],
        ["Fits nine real tables of 54,000 to 400,000 rows, times as fast", large],
        ["Its log loss on those nine, over LightGBM's", loss],
        ["Seconds that the first fit on a machine waits for the compiler", wait],
    ]
    return ["`Trees()` with its certificate, on one core", ""], rows


def backtests():
    futures = [
        ("The next period, on 14 dated tables", "**Next period**", "points above the later error"),
        ("New customers, on nine panels", "**New units**", "points above their error"),
    ]
    rows = []
    for title, row, width in futures:
        ours = figures("backtests", row, "all")[0]
        holdout = figure_below("backtests", row, "all")
        rows.append([title, ours, holdout, figures("backtests", width, "all")[0]])
    header = ["Clearly false for", "our bound", "a plain holdout's", "Our points above the error"]
    return header, rows


TABLES = {"readme_errors": errors, "readme_speeds": speeds, "readme_backtests": backtests}


def main():
    for name, make in TABLES.items():
        publish(name, *make())
