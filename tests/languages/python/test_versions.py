"""Which Python, which versions of its packages, and which build of its extensions a run gets."""

import shutil
import subprocess
from datetime import date

import pytest
import uv

from fixwright.domain.errors import Refusal
from fixwright.gate import verify
from fixwright.languages.environment import image_for, open_environment
from fixwright.languages.python.interpreters import OURS, interpreter_for, wanted_minors
from fixwright.languages.python.requirements import requirements_of
from tests.support.languages import codes, judged
from tests.support.parts import require
from tests.support.projects import changed, environment_for, profile_of, tree_of


def requiring(versions):
    return tree_of({"pyproject.toml": f'[project]\nname = "a"\nrequires-python = "{versions}"\n'})


@pytest.mark.parametrize(
    ("files", "best"),
    [
        ({}, OURS),
        ({"pyproject.toml": f'requires-python = ">=3.{OURS + 1}"'}, OURS + 1),
        ({"pyproject.toml": f'requires-python = ">=3.{OURS}.4"'}, OURS),
        ({"pyproject.toml": 'python = "~3.9"'}, 9),
        ({"pyproject.toml": 'python = "~2.7 || ^3.8"'}, OURS),
        ({"setup.cfg": "python_requires = >=3.6, <3.10"}, 9),
        ({"setup.py": "setup(python_requires='>=2.7, !=3.0.*')"}, OURS),
        ({".python-version": "\ufeff3.9.1\r\n"}, 9),
    ],
)
def test_the_python_that_a_project_asks_for_comes_first(files, best):
    assert wanted_minors(tree_of(files))[0] == best


def test_an_old_commit_prefers_the_python_of_its_time():
    days = date(2013, 1, 1), date(2022, 5, 1)

    assert [wanted_minors({}, day)[0] for day in days] == [8, 9]


def test_a_container_gets_an_image_of_that_python():
    assert image_for(requiring("==3.9.*"), profile_of(), "container").endswith("python:3.9")


def test_a_python_on_path_is_used_and_a_missing_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    with pytest.raises(Refusal, match=r"needs Python 3\.19.*uv python install 3\.19"):
        interpreter_for(requiring(">=3.19"))

    (tmp_path / "python3.19").write_text("#!/bin/sh\necho /opt/bin/python3.19; echo 3.19.0\n")
    (tmp_path / "python3.19").chmod(0o755)
    assert interpreter_for(requiring(">=3.19")).version == "3.19.0"


def test_what_ci_installs_for_its_tests_is_installed():
    workflow = """
        jobs:
          docs: {steps: [{run: "pip install .[docs]"}]}
          test: {steps: [{run: "pip install -e .[fast] -r ci/more.txt pytest-subtests\\npytest"}]}
    """
    files = {
        "pyproject.toml": '[project.optional-dependencies]\nfast = ["b"]\ndocs = ["c"]',
        "ci/more.txt": "d",
        ".github/workflows/test.yml": workflow,
    }

    assert requirements_of(tree_of(files)).optional == ["b", "d", "pytest-subtests"]


@pytest.mark.slow
def test_a_lock_with_a_version_for_each_python_gives_ours_its_own(tmp_path, cache):
    ours, older = f"python_version >= '3.{OURS}'", f"python_version < '3.{OURS}'"
    forks = f'["six==1.15.0; {ours}", "six==1.14.0; {older}"]'
    pyproject = (
        f'[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = {forks}\n'
    )
    (tmp_path / "pyproject.toml").write_text(pyproject)
    subprocess.run([uv.find_uv_bin(), "lock", "--quiet"], cwd=tmp_path, check=True)
    files = {
        "pyproject.toml": pyproject.replace(forks, '["six"]'),
        "uv.lock": (tmp_path / "uv.lock").read_text(),
    }
    environment = environment_for(tree_of(files), profile_of(), cache)

    run = environment.run({}, ["python", "-c", "import six; print(six.__version__)"])

    assert run.stdout == "1.15.0\n"


@pytest.mark.slow
@pytest.mark.parametrize(("used", "is_dated"), [("url_quote", True), ("iri_to_uri", False)])
def test_the_versions_of_the_commits_date_are_used_only_if_the_newest_fail(used, is_dated, cache):
    require(shutil.which("bwrap"), "bubblewrap")
    source = f"from werkzeug.urls import {used}\ndef double(n): return n * n\n"
    test = "import shop\ndef test_it(): assert shop.double({}) == {}\n"
    base = tree_of(
        {"requirements.txt": "werkzeug", "shop.py": source, "test_old.py": test.format(0, 0)}
    )
    candidate = changed(
        base, {"shop.py": source.replace("n * n", "n * 2"), "test_new.py": test.format(3, 6)}
    )
    environment = open_environment(base, profile_of(), cache=cache, committed=date(2021, 6, 1))

    report = verify(environment, base, candidate, profile_of(), None, str)

    assert report.reasons == []
    assert any("those from before" in sentence for sentence in report.left_out) == is_dated


@pytest.mark.slow
def test_the_owner_can_keep_the_newest_versions(cache):
    test = "from werkzeug.urls import url_quote"
    base = tree_of({"requirements.txt": "werkzeug", "test_old.py": test})
    profile = profile_of(tests={"dependencies": "newest"})

    environment = open_environment(base, profile, cache=cache, committed=date(2021, 6, 1))

    assert "ImportError" in environment.run(base, ["python", "test_old.py"]).stderr


EXTENSION = """
    #include <Python.h>
    static PyObject *twice(PyObject *self, PyObject *arg) {
        long n = PyLong_AsLong(arg);
        return PyLong_FromLong(n * n);
    }
    static PyMethodDef methods[] = {{"twice", twice, METH_O, NULL}, {NULL}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


@pytest.mark.slow
@pytest.mark.parametrize("module", ["fast", "shop.fast"])
def test_an_extension_is_built_for_each_side(module, cache):
    test = f"from {module} import twice\ndef test_it(): assert twice({{}}) == {{}}\n"
    setup = f"""
        from setuptools import Extension, setup
        setup(name="shop", packages=["shop"], ext_modules=[Extension("{module}", ["fast.c"])])
    """
    base = tree_of(
        {
            "setup.py": setup,
            "fast.c": EXTENSION,
            "shop/__init__.py": "",
            "test_old.py": test.format(0, 0),
        }
    )

    def reasons(body):
        files = {"fast.c": EXTENSION.replace("n * n", body), "test_new.py": test.format(3, 6)}
        return codes(judged(base, files, cache, "gcc").reasons)

    assert reasons("n * 2") == []
    assert reasons("n * 3") == ["still_failing"]
    assert reasons("n *") == ["run_cut_short"]
