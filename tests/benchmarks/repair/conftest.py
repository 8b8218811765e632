import json
import shutil

import pytest

from benchmarks.repair.cli import main
from tests.support.garage import DEFECT, FILES, FIX, Garage
from tests.support.parts import require

HIDDEN = """\
from garage.fees import fee


def test_kept_from_the_agents():
    assert (fee(4, 50), fee(9, 10)) == (1150, 2690)
"""


@pytest.fixture(autouse=True)
def github(tmp_path, monkeypatch):
    """The folder that git reads in GitHub's place, so that no test reaches the real one."""
    folder = tmp_path / "github"
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{folder}/.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")
    return folder


@pytest.fixture
def clone(tmp_path, cache):
    """A repository at `tmp_path/repository` whose head mends the commit `serving`."""
    garage = Garage(tmp_path, cache)
    mended = FILES["garage/fees.py"].replace(DEFECT, FIX)
    garage.commit({"garage/fees.py": mended, "tests/test_hidden.py": HIDDEN})
    return garage


@pytest.fixture
def case(clone):
    return {
        "id": "voucher",
        "repo": "acme/repository",
        "base": clone.serving,
        "fix": clone.git("rev-parse", "HEAD"),
        "report": "-- fee(4, 50) is 1000. A voucher should come off once.",
    }


@pytest.fixture
def row(clone, case):
    """The same case, as SWE-bench gives one."""
    return {
        "instance_id": case["id"],
        "repo": case["repo"],
        "base_commit": case["base"],
        "problem_statement": case["report"],
        "hints_text": "A maintainer's hint.",
        "patch": clone.git("diff", case["base"], case["fix"], "--", "garage"),
        "test_patch": clone.git("diff", case["base"], case["fix"], "--", "tests"),
        "FAIL_TO_PASS": '["tests/test_hidden.py::test_kept_from_the_agents"]',
        "PASS_TO_PASS": [],
    }


@pytest.fixture
def benchmark(tmp_path, cache, capsys, monkeypatch):
    """Runs the command on these cases, expects `status`, and gives what it printed."""
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.chdir(tmp_path)

    def run(status, cases, *flags, clones=("--clones", ".")):
        (tmp_path / "cases.json").write_text(json.dumps(cases))
        ended = main(["cases.json", *clones, "--cache", str(cache), *flags])
        printed = capsys.readouterr()
        assert ended == status, printed
        return json.loads(printed.out) if "--json" in flags else printed.out

    return run
