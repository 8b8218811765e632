import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fixwright.cli.app import app


@pytest.fixture
def bundle(tmp_path):
    """A copy of the committed bundle."""
    return shutil.copytree(Path(__file__).parents[2] / "evidence" / "retail", tmp_path / "bundle")


@pytest.fixture
def evidence(tmp_path, monkeypatch):
    """Runs `fixwright evidence ...`, and gives its exit status and its answer."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, as_json=True):
        words = ["evidence", *map(str, arguments), *["--json"] * as_json]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout) if as_json else result.stdout

    return run
