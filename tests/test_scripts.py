"""The examples and the quick benchmarks, each run as a script."""

import re
import runpy
import sys
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
# What each example sets out to show, as it appears in its output.
EXAMPLES = {
    "balance": r"(?s)weighting: p = (0.[1-9]|1).*is higher.*1. pressure is lower",
    "biomarkers": r"(?s) p29 age\n.*age: p0 .* p7\n.*'p1': \[\].*'p[02]': \['p[02]'",
    "experiment": r"(?s)^\d+ rows per sample.*differ.*to recovery.*dose",
    "generators": r"(?s)^copier\n.*are copies.*mixture\n.*not close",
    "monitor": r"(?s)2025-05-09 .*price above.*2025-05-22 .*carrier = drone",
    "daily_job": r"(?s)status: 0.*no rows arrived.*status: 1.*-13 to .*-14.*status: 1",
    "demo": r"(?s)No difference was found.*The samples differ.*age = -999",
    "drift": r"(?s)(?=.*channel = (app|web): )(?=.*age is empty: )",
    "embeddings": r"(19|20) of the top 20",
    "grouped": r"(?s)independent: 0.00.\n.*grouped: 0.[1-9].*\bpaired: 0.00",
    "learned_projection": r"AUC on new rows: 0.99.*\n.*noise: [0-9]%",
    "level_sets": r"mass=0.9: (8[7-9]|9[0-3])%",
    "model_under_shift": r"(?s)^Expected accuracy.*1. worst radius = 0.*does worse",
    "on_dask": r"1. x2 varies more in b",
    "selection": r"Selector: accuracy 0.[78].*\n.*accuracy 0.[45].*\n.*\[0 1 2\]",
    "tuned_test": r"The samples differ",
}


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a script here, which saves importing scikit-learn again for each.

    `tools/check_package.sh` runs the demo in an interpreter of its own.
    """

    def run(path, *arguments):
        monkeypatch.setattr(sys, "argv", [str(path), *arguments])
        monkeypatch.syspath_prepend(path.parent)
        # Scripts import their neighbours, and some share a name with a folder of tests.
        names = {neighbour.stem for neighbour in path.parent.glob("*.py")}
        hidden = {name: sys.modules.pop(name) for name in names & sys.modules.keys()}
        try:
            with joblib.parallel_config(backend="sequential"):
                runpy.run_path(str(path), run_name="__main__")
        finally:
            plt.close("all")
            for name in names:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem
)
def test_example_shows_what_it_says(path, run):
    assert re.search(EXAMPLES[path.stem], run(path))


@pytest.mark.benchmarks
@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("table5", "test error in percent"),
        ("table6", "[MMD, BKD]"),
        ("table8", "svm [MMD, BKD]"),
        ("selection", "diabetes and noise"),
        ("discoveries", "smooth"),
        ("learned", "made up"),
        ("prediction", "made up"),
        ("pipelines", "`MinimumRiskSelector()`"),
        ("monitor", "0.15"),
        ("intervals", "30 pairs"),
        ("closeness", "shift_at_margin"),
        ("consistency", "breast_cancer"),
    ],
)
def test_quick_benchmark_prints_its_figures(name, label, run):
    output = run(ROOT / "benchmarks" / f"{name}.py", "--quick")
    assert re.search(rf"\| {re.escape(label)} \|.* ± ", output)
    assert "nan" not in output
