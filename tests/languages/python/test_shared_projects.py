"""Python in the profile's `include`: its own needs are installed, and it is not."""

import shutil

import pytest

from fixwright.domain.errors import Refusal
from fixwright.languages.environment import open_environment
from fixwright.languages.python.requirements import requirements_of
from fixwright.languages.python.toolchain import import_roots, projects_in
from tests.support.index import package_index, wheel
from tests.support.parts import require
from tests.support.projects import profile_of, tree_of

PROFILE = profile_of(root="apps/shop", include=["libs", "apps/common"])
SHARED = {
    "../../libs/money/pyproject.toml": """
        [project]
        name = "Acme_Money"
        dependencies = ["babel", "units"]
        optional-dependencies = {fast = ["speedups"], test = ["unused"]}
    """,
    "../../libs/money/src/money.py": "CENTS = 100",
    "../../libs/units/setup.py": "setup(name='units', install_requires=['pint', 'acme-money'])",
    "../common/__init__.py": "NAME = 'common'",
}
POETRY = "[tool.poetry.dependencies]\nacme-money = {path = '../../libs/money'}"

UV_SOURCE = "project.dependencies = ['rates']\ntool.uv.sources.rates = {path = 'vendor/rates'}"


def needs_of(files):
    tree = tree_of(SHARED | files)
    return requirements_of(tree, shared=projects_in(tree, PROFILE))


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({}, []),
        ({"requirements.txt": "-e ../../libs/money"}, ["babel", "pint"]),
        ({"requirements.txt": "../../libs/money/[fast]"}, ["babel", "pint", "speedups"]),
        ({"requirements.txt": "acme-money @ file:../../libs/money"}, ["babel", "pint"]),
        ({"pyproject.toml": "[project]\ndependencies = ['acme.money>=1']"}, ["babel", "pint"]),
        ({"pyproject.toml": POETRY}, ["babel", "pint"]),
        ({"requirements.txt": "-r ../../libs/all.txt", "../../libs/all.txt": "six"}, ["six"]),
    ],
)
def test_a_shared_project_stands_for_what_it_needs(files, packages):
    needs = needs_of(files)

    assert needs.packages == sorted([*packages, "pytest"])
    assert needs.shared == ["acme-money", "units"]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "-e ./vendor/rates"},
        {"requirements.txt": "# a submodule\nvendor/rates/"},
        {"pyproject.toml": "[tool.poetry.dependencies]\nrates = {path = 'vendor/rates'}"},
        {"pyproject.toml": UV_SOURCE},
    ],
)
def test_a_project_within_the_service_is_used_if_it_is_named_by_its_path(files):
    vendored = {
        "vendor/rates/setup.py": "setup(name='rates', install_requires=['pint'])",
        "vendor/other/setup.py": "setup(name='other', install_requires=['babel'])",
    }
    tree, profile = tree_of(vendored | files), profile_of()

    needs = requirements_of(tree, shared=projects_in(tree, profile))

    assert (needs.packages, needs.shared) == (["pint", "pytest"], ["rates"])
    assert import_roots(tree, profile) == ["vendor/rates"]


def test_a_lock_above_the_service_pins_its_versions():
    lock = 'package = [{name = "babel", version = "2.1", source = {registry = "index"}}]'

    assert needs_of({"../../uv.lock": lock}).pins == ["babel==2.1"]


def test_a_folder_that_is_not_included_is_refused_with_the_remedy():
    with pytest.raises(Refusal, match=r"'\.\./billing'.*List its folder under `include`"):
        needs_of({"requirements.txt": "-e ../billing"})


def test_each_is_imported_from_its_source_folder():
    assert import_roots(tree_of(SHARED), PROFILE) == [
        *("../../libs/money/src", "../../libs/units", "../../libs", ".."),
    ]


@pytest.mark.slow
def test_a_run_imports_the_repositorys_copy_though_the_index_has_one(tmp_path, monkeypatch):
    require(shutil.which("bwrap"), "bubblewrap")
    wheels = wheel("acme-money", "9", {"money.py": "CENTS = 'from the index'"})
    wheels |= wheel("babel", "1", {"babel.py": ""}) | wheel("pint", "1", {"pint.py": ""})
    base = tree_of({"requirements.txt": "acme-money\n", "shop.py": ""})
    script = "import babel, common, money, os, shop; print(money.CENTS, common.NAME, os.getcwd())"

    with package_index("127.0.0.1", wheels) as index:
        monkeypatch.setenv("UV_DEFAULT_INDEX", index)
        shared = tree_of(SHARED)
        environment = open_environment(
            base, PROFILE, cache=tmp_path, sandbox="bubblewrap", shared=shared
        )

    assert (
        environment.run(base, ["python", "-c", script]).stdout == "100 common /project/apps/shop\n"
    )
    assert not list(tmp_path.rglob("money.py"))
