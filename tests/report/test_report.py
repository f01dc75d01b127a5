"""A report says what the model says, in every form, and keeps users' names as text."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cbound_sklearn import CBoundMajorityVote, Certificate, KernelVoters, Precomputed, Stumps

COLUMN = "<script>alert(1)</script>"
CLASSES = ["</td><img src=x onerror=alert(1)>", "$été$ &amp; 収入"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def rows(n_classes=2):
    return make_classification(400, 5, n_informative=3, n_classes=n_classes, random_state=0)


@pytest.fixture(scope="module")
def model():
    return CBoundMajorityVote(random_state=0).fit(*rows())


@pytest.fixture(scope="module")
def hostile_html():
    X = pd.DataFrame({COLUMN: np.random.default_rng(0).normal(size=300)})
    y = np.where(X[COLUMN] > 0, *CLASSES)
    model = CBoundMajorityVote(class_weight={CLASSES[0]: 1.5}, random_state=0).fit(X, y)
    return model.report(X, y).to_html()


def assert_names_are_text(page):
    assert page.tags == {
        *("html", "head", "meta", "title", "style", "body", "div", "h1", "h2", "p"),
        *("ul", "li", "table", "tr", "th", "td", "img"),
    } | (page.tags & {"tbody"})
    assert all(name in page.text for name in [f"{COLUMN} > ", *CLASSES])
    assert [source.split(",")[0] for source in page.sources] == ["data:image/svg+xml;base64"] * 3


def test_summary_holds_the_models_numbers(model):
    X, y = (part[:100] for part in rows())
    summary = model.report(X, y).to_dict()
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert Certificate.from_dict(summary["certificate"]) == model.certificate_
    assert summary["bounds"] == model.pac_bounds()
    names = "c_bound", "gibbs_risk", "disagreement", "joint_error"
    assert summary["statistics"] == {
        "fit": {name: getattr(model, f"{name}_") for name in names},
        "given_rows": {"n_rows": 100, "error": pytest.approx(1 - model.score(X, y))}
        | {name: getattr(model.statistics(X, y), name) for name in names},
    }
    heaviest = np.argsort(-model.weights_, kind="stable")
    rules = [index for index in heaviest if model.voters_[index].conditions]
    assert summary["top_rules"] == [
        {"voter": str(model.voters_[index]), "weight": model.weights_[index]}
        for index in rules[:10]
    ]


def test_text_and_html_state_the_guarantee_and_round_bounds_up(model):
    report = model.report()
    for text in (str(report), Page(report.to_html()).text):
        text = " ".join(text.split())
        assert str(model.certificate_).splitlines()[0] in text
        assert all(assumption in text for assumption in model.certificate_.assumptions)
        assert "Their minimum does not" in text
        assert "guarantee nothing about new rows" in text
    lines = str(report).split("Named bounds")[1].split("Statistics")[0]
    calibrated = model.pac_bounds(calibrated=True)
    for name, bound in model.pac_bounds().items():
        assert (name in lines.split("say nothing")[1]) == (bound > 0.999)
        if (least := calibrated.get(name, bound)) < 0.999:
            shown = float(re.search(rf"^  {name} .* ([\d.]+)%$", lines, re.MULTILINE)[1]) / 100
            assert least <= shown < least + 0.001
    assert lines.count("100%") == 1


@pytest.mark.sampled
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"voters": KernelVoters()},
        {"voters": AdaBoostClassifier(n_estimators=5)},
        {"voters": RandomForestClassifier(5)},
        {"voters": [("bayes", GaussianNB())]},
        {"voters": make_pipeline(StandardScaler(), Stumps(4))},
        {"voters": "frozen"},
        {"voters": Precomputed()},
        {"certification": "holdout"},
    ],
    ids=lambda options: str(*options.values())[:12],
)
def test_every_kind_of_voter(options, n_classes):
    X, y = rows(n_classes)
    if options.get("voters") == "frozen":
        options = {"voters": FrozenEstimator(GaussianNB().fit(-X, y))}
    elif isinstance(options.get("voters"), Precomputed):
        X = np.c_[y, np.roll(y, 1), X[:, 0] > 0]
    model = CBoundMajorityVote(random_state=0, **options).fit(X, y)
    report = model.report(X, y)
    assert report.to_dict()["bounds"] == model.pac_bounds()
    assert f"{1 - model.score(X, y):.2%}" in str(report)
    ranked = [str(voter) for voter in model.voters_[np.argsort(-model.weights_)[:9]]]
    assert next(rule for rule in ranked if not rule.startswith("always")) in str(report)
    assert "always →" not in str(report)


def test_a_report_on_a_stream_is_a_snapshot():
    X, y = rows(3)
    model = CBoundMajorityVote(random_state=0).partial_fit(X[:100], y[:100], classes=[0, 1, 2])
    first = model.report()
    assert "There is no useful guarantee" in first.to_html()
    model.partial_fit(X[100:], y[100:])
    first.to_dict()["certificate"]["bound"] = 0
    assert first.to_dict()["certificate"]["bound"] == 1
    assert "all 2 calls of partial_fit" in " ".join(str(model.report()).split())


def test_no_certification_means_no_guarantee():
    report = CBoundMajorityVote(certification=None).fit(*rows()).report()
    assert (report.to_dict()["certificate"], report.to_dict()["bounds"]) == (None, {})
    page = Page(report.to_html())
    assert "This model has no guarantee." in page.text
    assert "confidence" not in page.text
    assert len(page.sources) == 1


def test_names_stay_text_in_the_page_and_its_pictures(hostile_html):
    page = Page(hostile_html)
    assert_names_are_text(page)
    picture = ElementTree.fromstring(b64decode(page.sources[0].split(",")[1]))
    assert COLUMN in list(picture.itertext())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_names_stay_text_in_chromium(hostile_html, tmp_path):
    (tmp_path / "report.html").write_text(hostile_html, encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, (tmp_path / "report.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    assert_names_are_text(Page(dom.stdout))


def test_html_file_is_repeatable_and_leaves_matplotlib_alone(model, tmp_path):
    report, figures = model.report(), pyplot.get_fignums()
    with matplotlib.rc_context({"svg.fonttype": "path"}):
        html = report.to_html(tmp_path / "report.html")
        assert matplotlib.rcParams["svg.fonttype"] == "path"
    assert pyplot.get_fignums() == figures
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    assert b"matplotlib" not in pickle.dumps(report)
    assert pickle.loads(pickle.dumps(report)).to_html() == html


def test_notebook_view_without_matplotlib_styles_only_itself(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    fragment = model.report(*rows())._repr_html_()
    tags = Page(fragment).tags
    assert "table" in tags
    assert not tags & {"html", "body", "img"}
    style = re.search("<style>(.*)</style>", fragment, re.DOTALL)[1]
    selectors = ",".join(re.findall(r"([^{}]+)\{", style)).split(",")
    assert {selector.split()[0] for selector in selectors} == {".cbound-report"}


def test_mistakes_are_named(model):
    with pytest.raises(ValueError, match="both X and y"):
        model.report(y=rows()[1])
    with pytest.raises(NotFittedError):
        CBoundMajorityVote().report()
