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
def benchmark(tmp_path, cache, capsys, monkeypatch):
    """Runs the command on these cases, expects `status`, and gives what it printed."""
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.chdir(tmp_path)

    def run(status, cases, *flags):
        (tmp_path / "cases.json").write_text(json.dumps(cases))
        ended = main(["cases.json", "--clones", ".", "--cache", str(cache), *flags])
        printed = capsys.readouterr()
        assert ended == status, printed
        return json.loads(printed.out) if "--json" in flags else printed.out

    return run
