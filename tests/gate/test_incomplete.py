import pytest

from fixwright.domain.gate import GateReport, RunSummary
from fixwright.domain.links import Missing
from fixwright.domain.tree import Entry
from fixwright.gate.incomplete import judged_without, may_be_used

NAMING_ALL = b"docs/furo art/logo.psd"
TREE = {
    ".gitmodules": Entry(NAMING_ALL),
    ".github/workflows/docs.yml": Entry(NAMING_ALL),
    "mkdocs.yml": Entry(NAMING_ALL),
    "README.md": Entry(NAMING_ALL),
    "docs/conf.py": Entry(NAMING_ALL),
    "shop/load.py": Entry(b"open('docs/samples'); glob('*.onnx'); listdir('rates')"),
}


@pytest.mark.parametrize(
    ("path", "is_submodule", "is_used"),
    [
        ("docs/furo", True, False),
        ("art/logo.psd", False, False),
        ("docs/samples", True, True),
        ("acceptance", True, True),
        ("docs/doctests", True, True),
        ("tests/big.bin", False, True),
        ("weights/a1.onnx", False, True),
        ("rates/2024.bin", False, True),
    ],
)
def test_only_what_nothing_but_the_docs_could_reach_is_done_without(path, is_submodule, is_used):
    assert may_be_used(Missing(path, is_submodule, ""), TREE) is is_used


@pytest.mark.parametrize(
    ("path", "code", "is_used"),
    [
        ("docs/img/latest.png", "", False),
        ("docs/special/inspector.png", "", False),
        ("docs/TestData/a.bin", "", True),
        ("docs/img/logo.png", "def logout(): catalogo()", False),
        ("docs/img/logo.png", "open(f'{name}/logo_{size}.png')", True),
        ("docs/img/logo.png", "exclude = ['docs/*', 'docs/img/icon.png']", False),
        ("art/hero.psd", "start(heroes)", False),
        ("docs/examples/orders.csv", "glob('docs/examples/*.csv')", True),
        ("docs/examples/orders.csv", "glob('docs/**/*.csv')", True),
        ("docs/examples/orders.csv", "open(f'docs/examples/{name}')", True),
        ("docs/examples/eu/orders.csv", "walk(ROOT / 'docs' / 'examples')", True),
        ("docs/orders.csv", "Path('docs').glob('*.csv')", True),
        ("docs/examples/orders.csv", "glob('rates/*.csv')", False),
    ],
)
def test_whole_words_name_a_file_and_so_does_a_pattern(path, code, is_used):
    assert may_be_used(Missing(path, False, ""), {"a.py": Entry(code.encode())}) is is_used


@pytest.mark.parametrize(("failed", "verdict"), [(0, "verified"), (1, "inconclusive")])
def test_a_missing_lfs_file_of_the_docs_does_not_explain_a_skip(failed, verdict):
    counts = {"passed": 5, "failed": failed, "skipped": 1, "seconds": 1}
    runs = [RunSummary(name=name, **counts) for name in ("baseline", "green")]

    report = judged_without(
        [Missing("docs/logo.fig", False, "")], GateReport(verdict="verified", runs=runs)
    )

    assert report.verdict == verdict
