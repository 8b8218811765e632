"""Package managers, workspaces, addons and the choice of Node."""

import json
import shutil

import pytest

from fixwright.domain.errors import Refusal
from fixwright.languages.node.engines import suits
from fixwright.languages.node.managers import files_for_npm, own_manager
from fixwright.languages.node.package_json import command_of, workspace_folders
from fixwright.languages.registry import detect
from tests.support.languages import judged
from tests.support.parts import require
from tests.support.projects import changed, environment_for, profile_of, tree_of

TEST = """
    const { it } = require("node:test"), assert = require("assert");
    it("of {0}", () => assert.equal(require("sums")({0}), {1}));
""".replace("{ it }", "{{ it }}")
PNPM_LOCK = """
    lockfileVersion: '9.0'
    settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
    importers:
      .: {}
      packages/shop:
        dependencies:
          sums: {specifier: 'workspace:*', version: 'link:../sums'}
      packages/sums: {}
"""


def workspace(root, version, **files):
    shop = {
        "name": "shop",
        "version": "1.0.0",
        "scripts": {"test": "node --test"},
        "dependencies": {"sums": version},
    }
    return tree_of(
        {
            "package.json": json.dumps(
                {"private": True, "scripts": {"test": "turbo test"}, **root}
            ),
            "packages/shop/package.json": json.dumps(shop),
            "packages/shop/test/zero.js": TEST.format(0, 0),
            "packages/sums/package.json": '{"name": "sums", "version": "1.0.0"}',
            "packages/sums/index.js": "module.exports = n => n * n;",
            **files,
        }
    )


WORKSPACES = {
    "npm": workspace({"workspaces": ["packages/*"]}, "*"),
    "yarn": workspace(
        {"workspaces": {"packages": ["packages/*"]}}, "*", **{"yarn.lock": "# yarn lockfile v1\n"}
    ),
    "pnpm": workspace(
        {},
        "workspace:*",
        **{"pnpm-workspace.yaml": "packages: [packages/*]", "pnpm-lock.yaml": PNPM_LOCK},
    ),
}


@pytest.mark.parametrize(
    "manager", ["pnpm", *(pytest.param(n, marks=pytest.mark.slow) for n in ("npm", "yarn"))]
)
def test_a_fix_in_one_package_is_proved_by_the_tests_of_another(manager, cache):
    files = {
        "packages/sums/index.js": "module.exports = n => n * 2;",
        "packages/shop/test/three.js": TEST.format(3, 6),
    }

    report = judged(WORKSPACES[manager], files, cache, "node", "npm")

    assert (report.reasons, report.fail_to_pass) == ([], ["packages/shop/test/three.js::of 3"])
    assert not any("npm chose" in sentence for sentence in report.left_out)


@pytest.mark.parametrize(
    ("files", "package"),
    [
        ({"package-lock.json": "{}", "yarn.lock": ""}, None),
        ({"yarn.lock": ""}, "yarn@1"),
        ({"yarn.lock": "__metadata:\n  version: 8\n"}, "@yarnpkg/cli-dist@4"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8"),
        (
            {"pnpm-lock.yaml": "", "package.json": '{"packageManager": "pnpm@9.1.0+sha1.a"}'},
            "pnpm@9.1.0",
        ),
        ({"bun.lock": ""}, "bun@1"),
    ],
)
def test_a_lock_is_installed_by_its_own_tool(files, package):
    assert next(iter(own_manager(tree_of(files))), None) == package


def test_a_workspace_holds_only_the_folders_that_it_lists():
    files = {
        "pnpm-workspace.yaml": "packages: ['./packages/**', '!packages/sums']",
        "docs/package.json": "{}",
    }

    assert workspace_folders(changed(WORKSPACES["pnpm"], files)) == ["packages/shop"]


@pytest.mark.slow
def test_an_addon_that_does_not_build_gives_its_error_and_nothing_is_kept(tmp_path):
    require(shutil.which("npm"), "npm")
    # It was written for a V8 of long ago, and no later one compiles it.
    base = tree_of(
        {
            "package.json": json.dumps(
                {"scripts": {"test": "node --test"}, "dependencies": {"microtime": "0.6.0"}}
            )
        }
    )

    with pytest.raises(Refusal, match="microtime could not be built"):
        environment_for(base, profile_of(), tmp_path)

    assert not [each for each in (tmp_path / "environments").iterdir() if each.is_dir()]


@pytest.mark.parametrize(
    ("asked", "allowed"),
    [
        ("", [18, 20, 22]),
        (">=20.11", [20, 22]),
        ("^18 || >=22", [18, 22]),
        (">=18 <22", [18, 20]),
        ("20.x", [20]),
        ("18 - 20", [18, 20]),
    ],
)
def test_engines_says_which_node_suits(asked, allowed):
    base = tree_of({"package.json": json.dumps({"engines": {"node": asked}})})

    assert [major for major in (18, 20, 22) if suits(base, f"v{major}.1.0")] == allowed


def test_of_several_calls_the_one_that_runs_every_file_is_the_suite():
    manifest = {"scripts": {"test": "TZ=Asia/Tokyo jest test/zone && jest --coverage"}}

    command = command_of(tree_of({"package.json": json.dumps(manifest)}), profile_of(), "jest")

    assert (command.program, command.paths) == (["env", "jest"], [])


def test_the_workflow_names_the_script_where_there_is_no_test_script():
    files = {
        "package.json": '{"scripts": {"spec:test": "mocha spec"}}',
        ".github/workflows/ci.yml": "jobs: {a: {steps: [{run: 'npm run spec:test'}]}}",
    }

    assert detect(tree_of(files), profile_of()) == "mocha"


def test_an_unknown_runner_is_named_with_the_line_that_would_work():
    base = tree_of({"package.json": '{"scripts": {"test": "lab -r tap"}}'})

    with pytest.raises(Refusal, match=r'`tests: \{runner: tap, command: "lab -r tap"\}`'):
        detect(base, profile_of())


def test_a_script_that_needs_a_shell_is_given_one_in_that_line():
    base = tree_of({"package.json": '{"scripts": {"test": "lint && lab"}}'})

    with pytest.raises(Refusal, match="""command: "sh -c 'lint && lab'"""):
        detect(base, profile_of())


@pytest.mark.parametrize("script", ["pnpm -r exec jest", "yarn workspaces foreach exec jest"])
def test_a_script_that_runs_in_each_package_is_not_run_at_the_root(script):
    base = workspace({"workspaces": ["packages/*"], "scripts": {"test": script}}, "*")

    assert detect(base, profile_of()) == "workspaces"


def test_a_package_whose_runner_is_unknown_is_named(cache):
    web = {"package.json": '{"name": "web", "scripts": {"test": "ng test"}}', "a.spec.js": "it()"}
    base = workspace({"workspaces": ["packages/*"]}, "*")
    base = changed(base, {f"packages/web/{name}": text for name, text in web.items()})
    fix = {
        "packages/sums/index.js": "module.exports = n => n * 2;",
        "packages/shop/test/three.js": TEST.format(3, 6),
    }

    (caution,) = judged(base, fix, cache, "node", "npm").cautions

    assert (caution.code, "packages/web" in caution.message) == ("partial_suite", True)


def test_npm_is_given_the_versions_of_pnpms_catalogs():
    manifest = {"dependencies": {"a": "catalog:", "b": "catalog:old"}}
    settings = "catalog: {a: ^2}\ncatalogs: {old: {b: 1}}"
    base = tree_of({"package.json": json.dumps(manifest), "pnpm-workspace.yaml": settings})

    shown = json.loads(files_for_npm(base)["full/package.json"].text)

    assert shown["dependencies"] == {"a": "^2", "b": "1"}
