"""The models that the suite compares."""

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cbound_sklearn import CBoundMajorityVote, KernelVoters


def blend():
    svc = CalibratedClassifierCV(SVC(), cv=2, ensemble=False)
    return [
        ("trees", ExtraTreesClassifier()),
        ("boosting", HistGradientBoostingClassifier()),
        ("linear", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))),
        ("svc", make_pipeline(StandardScaler(), svc)),
    ]


def stump_votes(seed):
    """Return the models that read the frames as they are."""
    options = {
        "default": {},
        '`certification="self"`': {"certification": "self"},
        "`certification=None`": {"certification": None},
        "`alpha=0`": {"alpha": 0},
        '`objective="c_bound"`': {"objective": "c_bound"},
        '`objective="one_sided"`': {"objective": "one_sided"},
        "`max_voters=20`": {"max_voters": 20},
    }
    return {name: CBoundMajorityVote(random_state=seed, **each) for name, each in options.items()}


def one_hot_models(seed):
    """Return the peers, and the votes over their members. All of them get one-hot categories."""

    def vote(voters, **options):
        return CBoundMajorityVote(voters, random_state=seed, **options)

    return {
        "AdaBoost voters": vote(AdaBoostClassifier(n_estimators=200)),
        "forest voters": vote(RandomForestClassifier(random_state=seed)),
        "kernel voters": vote(make_pipeline(StandardScaler(), KernelVoters())),
        "blend": vote(blend(), certification=None),
        "AdaBoost": AdaBoostClassifier(n_estimators=200, random_state=seed),
        "AdaBoost, 20 stumps": AdaBoostClassifier(n_estimators=20, random_state=seed),
        "boosted stumps": HistGradientBoostingClassifier(
            max_depth=1, max_iter=200, random_state=seed
        ),
        "gradient boosting": HistGradientBoostingClassifier(random_state=seed),
        "random forest": RandomForestClassifier(random_state=seed),
        "SVC": make_pipeline(StandardScaler(), SVC()),
    }


def lightgbm_stumps(**options):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(
        n_estimators=200, max_depth=1, num_leaves=2, n_jobs=-1, verbose=-1, **options
    )
