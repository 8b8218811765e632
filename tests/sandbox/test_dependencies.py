import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixwright.domain.errors import Refusal
from fixwright.languages.python.indexes import installer_settings
from fixwright.languages.python.requirements import requirements_of
from tests.support.projects import changed, environment_for, profile_of, tree_of

PYPROJECT = """
    [project]
    name = "My_Shop"
    dependencies = ["a>=1"]
    optional-dependencies = {test = ["b", "my-shop[fast]"], fast = ["c"], docs = ["unused"]}
    [dependency-groups]
    dev = ["d", {include-group = "lint"}]
    lint = ["e", {include-group = "dev"}]
"""


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({}, []),
        ({"pyproject.toml": PYPROJECT}, ["a>=1", "b", "c", "d", "e"]),
        (
            {
                "requirements-dev.txt": "-r requirements/shared.txt\n-e .\nb  # why\n",
                "requirements/shared.txt": "a==1 \\\n  --hash=sha256:00\n",
                "requirements-docs.txt": "unused\n",
            },
            ["a==1", "b"],
        ),
        (
            {"setup.cfg": "[options]\ninstall_requires=\n a\n[options.extras_require]\ntest=b"},
            ["a", "b"],
        ),
        ({"setup.py": "setup(name=NAME, install_requires=['a'], tests_require=['b'])"}, ["a", "b"]),
        (
            {"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3'\na = {extras = ['x']}"},
            ["a[x]"],
        ),
        (
            {
                "tox.ini": "[base]\ndeps = a\n[testenv]\nextras = fast\ndeps =\n {[base]deps}\n"
                " -r{toxinidir}/ci.txt\n py27: unused\n[testenv:lint]\ndeps = unused",
                "ci.txt": "b\n../sibling\ntwine\npytest==4.6",
                "setup.cfg": "[options.extras_require]\nfast = c",
            },
            ["a", "b", "c"],
        ),
        (
            {"pyproject.toml": "[tool.hatch.envs.test]\ndependencies = ['a', 'ruff']"},
            ["a"],
        ),
        (
            {
                "tests/test_a.py": "import mock, unheard_of\nimport mypy",
                "requirements-dev.txt": "mypy",
            },
            ["mock", "mypy"],
        ),
    ],
)
def test_requirements_come_from_wherever_the_project_declares_them(files, packages):
    assert requirements_of(tree_of(files)).packages == [*packages, "pytest"]


def test_a_constraints_file_pins_versions_and_a_lock_is_left_to_its_own_tool():
    lists = {"requirements.txt": "-c pins.txt\na\n", "pins.txt": "b<2\n"}

    wanted = requirements_of(tree_of({"pyproject.toml": "", "uv.lock": "", **lists}))

    assert (wanted.constraints, wanted.lock) == (["b<2", "pytest>=7"], "uv.lock")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"pyproject.toml": "[project"}, "pyproject.toml cannot be read"),
        ({"requirements.txt": "-r ../other.txt"}, "../other.txt is not in the project"),
        ({"requirements.txt": "../sibling"}, "neither a package nor an address"),
    ],
)
def test_unreadable_requirements_are_refused_by_name(files, said):
    with pytest.raises(Refusal, match=said) as refusal:
        requirements_of(tree_of(files))
    assert refusal.value.code == "dependencies_failed"


def test_the_installer_gets_proxies_and_no_variable_that_expands_to_a_login(monkeypatch):
    ours = {"PIP_INDEX_URL": "http://a:b@mirror", "UV_INDEX_A_PASSWORD": "b", "KEY": "k"}
    proxies = {"HTTP_PROXY": "proxy", "HTTPS_PROXY": "a:b@proxy"}
    monkeypatch.setattr(os, "environ", ours | proxies)

    assert installer_settings() == {"HTTP_PROXY": "proxy", "https_proxy": "a:b@proxy"}


def test_dependencies_that_cannot_be_met_leave_no_environment(tmp_path):
    base = tree_of({"requirements.txt": "pytest<8\npytest>9\n"})

    with pytest.raises(Refusal, match="pytest<8") as refusal:
        environment_for(base, profile_of(), tmp_path)

    assert refusal.value.code == "dependencies_failed"
    assert not [path for path in (tmp_path / "environments").iterdir() if path.is_dir()]


@pytest.mark.slow
def test_commits_that_differ_in_source_share_one_compiled_environment(tmp_path):
    base = tree_of({"requirements.txt": "six==1.16.0\n"})
    bases = [changed(base, {"shop.py": f"VERSION = {number}"}) for number in range(3)]

    with ThreadPoolExecutor(3) as pool:
        environments = set(
            pool.map(lambda each: environment_for(each, profile_of(), tmp_path), bases)
        )

    (environment,) = environments
    script = "import os, six; print(six.__version__, os.path.exists(six.__cached__))"
    assert environment.run(base, ["python", "-c", script]).stdout == "1.16.0 True\n"
    assert len([path for path in (tmp_path / "environments").iterdir() if path.is_dir()]) == 1
