"""Tune a Pipeline on a frame with categories and gaps, and end with a valid certificate.

Needs pandas.
"""

from _shared import make_loans
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from cbound_sklearn import CBoundMajorityVote, certify

X_train, y_train = make_loans(4000, seed=0)
X_test, y_test = make_loans(20_000, seed=1)

# Stumps read categories, dates and gaps as they are. Dropping a column learns nothing from the
# rows, so it may come first. A step that does learn, such as a selector, belongs inside voters=.
drop_branch = ColumnTransformer(
    [("unused", "drop", ["branch"])], remainder="passthrough", verbose_feature_names_out=False
).set_output(transform="pandas")
pipeline = Pipeline([("columns", drop_branch), ("vote", CBoundMajorityVote(random_state=0))])
grid = {"vote__voters__n_thresholds": [4, 32], "vote__objective": ["c_bound", "one_sided"]}
search = GridSearchCV(pipeline, grid, cv=3).fit(X_train, y_train)

# The winner was picked on these rows, and its certificate_ pays for that. certify looks it up.
certificate = certify(search)
print(f"Best settings: {search.best_params_}")
print(f"Test error: {1 - search.score(X_test, y_test):.2%}")
print(certificate)
