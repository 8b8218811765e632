"""`verify` and `fix` run the tree that a checkout gives, or say what they could not get."""

import shutil

import pytest

from fixwright.domain.tree import SUBMODULE, Entry
from fixwright.source.checkout import Checkout
from tests.support.checkouts import LFS, gitmodules, lfs_object, stored_in_lfs
from tests.support.garage import (
    ACCOUNT,
    APPROVES,
    DEFECT,
    FILES,
    FIX,
    PROPOSE,
    PUBLISH,
    REGRESSION,
    REVIEW,
    Garage,
    edits,
    stage_and_verify,
)
from tests.support.monorepo import Monorepo
from tests.support.provider import KEY, plans

MENDED = {
    "garage/fees.py": FILES["garage/fees.py"].replace(DEFECT, FIX),
    "tests/test_voucher.py": REGRESSION,
}
BREAKING = MENDED | {"garage/fees.py": MENDED["garage/fees.py"] + "\n\nRATE_NAME = None\n"}
NAMED = {"garage/fees.py": FILES["garage/fees.py"] + '\n\nRATE_NAME = "hourly"\n'}
READS = """
from garage import fees


def test_the_name():
    with open("{path}") as file:
        assert fees.RATE_NAME == file.read()
"""


@pytest.fixture
def project(garage):
    """The garage in a bare repository, to which anything can be committed."""
    made = Monorepo(garage.folder / "project.git")
    made.commit(Garage.files)
    return made


def with_submodule(project, path, files):
    library = Monorepo(project.folder.with_name("library.git"))
    link = Entry(library.commit(files).encode(), SUBMODULE)
    project.commit({".gitmodules": gitmodules(**{path: "../library.git"}), path: link})
    return library


def verify(fixwright, status, project, change, *flags):
    base = project.head
    project.commit(change)
    return fixwright(status, "verify", project.folder, "--base", base, *flags)


def codes(notes):
    return [note["code"] for note in notes]


@pytest.mark.slow
def test_a_change_that_breaks_a_test_which_needs_a_submodule_is_rejected(fixwright, project):
    with_submodule(project, "names", {"rate": "hourly"})
    project.commit(NAMED | {"tests/test_name.py": READS.format(path="names/rate")})

    assert codes(verify(fixwright, 1, project, BREAKING)["reasons"]) == ["broke_test"]


@pytest.mark.slow
def test_a_change_that_breaks_a_test_which_needs_lfs_data_is_rejected(fixwright, project):
    data = {
        ".gitattributes": f"*.bin {LFS}\n",
        "rate.bin": stored_in_lfs(project.folder, b"hourly"),
    }
    project.commit(NAMED | data | {"tests/test_name.py": READS.format(path="rate.bin")})

    assert codes(verify(fixwright, 1, project, BREAKING)["reasons"]) == ["broke_test"]


def test_a_submodule_that_cannot_be_had_is_inconclusive_by_name(fixwright, project):
    shutil.rmtree(with_submodule(project, "acceptance", {"test_all.py": ""}).folder)

    answer = verify(fixwright, 3, project, MENDED)

    assert (answer["verdict"], codes(answer["reasons"])) == (
        "inconclusive",
        ["checkout_incomplete"],
    )
    assert "submodule acceptance" in answer["reasons"][0]["message"]


def test_an_lfs_file_that_cannot_be_had_is_inconclusive_by_name(fixwright, project):
    data = {
        ".gitattributes": f"*.bin {LFS}\n",
        "rate.bin": stored_in_lfs(project.folder, b"hourly"),
    }
    project.commit(NAMED | data | {"tests/test_name.py": READS.format(path="rate.bin")})
    lfs_object(project.folder, b"hourly").unlink()

    (reason,) = verify(fixwright, 3, project, BREAKING)["reasons"]

    assert reason["code"] == "checkout_incomplete"
    assert "LFS file rate.bin" in reason["message"]


@pytest.mark.slow
def test_a_missing_theme_of_the_docs_blocks_nothing_until_a_test_skips(fixwright, project):
    shutil.rmtree(with_submodule(project, "docs/furo", {"layout.html": ""}).folder)
    answer = verify(fixwright, 0, project, MENDED)
    assert any("submodule docs/furo" in sentence for sentence in answer["left_out"])

    skips = "import pytest\n\n\ndef test_docs():\n    pytest.skip()\n"
    project.commit({**Garage.files, "tests/test_voucher.py": None, "tests/test_docs.py": skips})
    assert codes(verify(fixwright, 3, project, MENDED)["reasons"]) == ["checkout_incomplete"]


@pytest.mark.slow
def test_a_fix_that_bumps_a_submodule_is_run_with_each_sides_commit(fixwright, project):
    package = {"setup.py": "setup(name='names')", "src/naming.py": "RATE = 'daily'"}
    library = with_submodule(project, "names", package)
    project.commit({"requirements.txt": "-e ./names\n"})
    bumped = library.commit({"src/naming.py": "RATE = 'hourly'"})
    test = "import naming\n\n\ndef test_the_name():\n    assert naming.RATE == 'hourly'\n"
    change = {"names": Entry(bumped.encode(), SUBMODULE), "tests/test_name.py": test}

    answer = verify(fixwright, 0, project, change)

    assert answer["fail_to_pass"] == ["tests/test_name.py::test_the_name"]
    assert codes(answer["cautions"]) == ["submodule_changed"]


@pytest.mark.slow
def test_a_bump_of_compiled_code_that_cannot_be_built_is_inconclusive(fixwright, project):
    library = with_submodule(project, "native", {"rate.c": "int rate = 300;"})
    project.commit({"setup.py": "ext_modules = ['native/rate.c']\n"})
    bump = {"native": Entry(library.commit({"rate.c": "int rate = 0;"}).encode(), SUBMODULE)}

    assert codes(verify(fixwright, 3, project, MENDED | bump)["reasons"]) == ["dependencies_failed"]


def test_a_bump_to_a_commit_that_was_never_pushed_is_inconclusive(fixwright, project):
    with_submodule(project, "docs/furo", {"layout.html": ""})

    answer = verify(fixwright, 3, project, MENDED | {"docs/furo": Entry(b"5e" * 20, SUBMODULE)})

    assert codes(answer["reasons"]) == ["checkout_incomplete"]


@pytest.mark.slow
@pytest.mark.parametrize("root", [".", "services/garage"])
def test_a_fixture_finds_the_top_of_a_repository_of_one_commit(fixwright, project, root):
    asks_git = f"""
import subprocess

import pytest

from garage.fees import fee


def git(*arguments):
    return subprocess.check_output(["git", *arguments], text=True).strip()


@pytest.fixture
def price():
    assert (git("rev-list", "--all", "--count"), git("remote")) == ("1", "")
    assert git("status", "--porcelain", "--untracked-files=no") == ""
    with open(git("rev-parse", "--show-toplevel") + "/{root}/tests/price.txt", "rb") as file:
        return file.read()


def test_voucher_once(price):
    assert b"%d\\r\\n" % fee(4, 50) == price
"""

    def in_root(files):
        return {f"{root}/{path}".removeprefix("./"): text for path, text in files.items()}

    project.commit(in_root(Garage.files) | {".gitattributes": "*.txt eol=crlf export-ignore\n"})
    change = MENDED | {"tests/test_voucher.py": asks_git, "tests/price.txt": "1150\n"}

    answer = verify(fixwright, 0, project, in_root(change), "--root", root)

    assert answer["fail_to_pass"] == ["tests/test_voucher.py::test_voucher_once"]


@pytest.mark.slow
def test_fix_commits_as_git_add_would_and_is_refused_a_file_under_an_lfs_pattern(
    fixwright, project, provider, monkeypatch
):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    monkeypatch.setenv("FIXWRIGHT_MODEL_BASE_URL", provider.url)
    with_submodule(project, "names", {"rate": "hourly"})
    base = project.commit(
        NAMED
        | {".gitattributes": f"*.csv {LFS}\n*.py text\n"}
        | {"tests/test_name.py": READS.format(path="names/rate")}
    )
    table = {"path": "tests/stays.csv", "search": "", "replace": "4,50,1150\n"}
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script(
        "repair",
        stage_and_verify(edits=[*edits(), table]),
        stage_and_verify(edits=edits(test=REGRESSION.replace("\n", "\r\n"))),
    )
    provider.script("synthesis", ACCOUNT)
    provider.script("review", APPROVES)

    case = fixwright(0, "fix", project.folder, "--report", "fee(4, 50) is not 1150.")

    branch = case["pull_request"]["branch"]
    assert project.repository.changed(base, branch) == list(MENDED)
    assert project.repository.read(branch, "tests/test_voucher.py") == REGRESSION.encode()
    assert "tests/stays.csv belongs in Git LFS" in provider.told("repair", 1)


@pytest.mark.slow
def test_a_case_whose_snapshot_an_earlier_release_pinned_gets_its_submodules(
    fixwright, project, monkeypatch
):
    with_submodule(project, "names", {"rate": "hourly"})
    test = REGRESSION + "    assert open('names/rate').read() == 'hourly'\n"
    project.commit({"tests/test_voucher.py": test + "    assert fee(3, 20) == 880\n"})
    take, lacking = Checkout.snapshot, iter([{"linked": None}])
    monkeypatch.setattr(
        Checkout, "snapshot", lambda *asked: take(*asked).model_copy(update=next(lacking, {}))
    )

    case = fixwright(0, "fix", project.folder, "--test", "tests/test_voucher.py")

    assert case["outcome"] == "draft_pr_opened"


@pytest.fixture
def shallow(garage):
    """One commit of a branch, and one of a `main` that has gained a test since."""
    garage.git("switch", "--quiet", "--create", "fix")
    garage.commit(MENDED)
    garage.git("switch", "--quiet", "main")
    garage.commit({"tests/test_later.py": "def test_later():\n    assert 1 + 1 == 2\n"})
    clone = garage.folder / "shallow"
    options = "--quiet", "--depth=1", "--no-single-branch", "--branch=fix"
    garage.git("clone", *options, garage.repository.as_uri(), clone)
    return clone


def test_a_shallow_clone_with_no_merge_base_is_inconclusive(fixwright, shallow):
    answer = fixwright(3, "verify", shallow, "--base", "origin/main")

    assert (answer["verdict"], codes(answer["reasons"])) == ("inconclusive", ["missing_history"])
    assert "git fetch --unshallow" in answer["reasons"][0]["message"]
    assert fixwright(0, "case", answer["case_id"])["outcome"] == "inconclusive"


def test_a_commit_beyond_a_shallow_clone_is_explained(fixwright, shallow):
    message = fixwright(2, "verify", shallow, "--base", "HEAD~1")["error"]["message"]

    assert "git fetch --unshallow" in message


@pytest.mark.parametrize("lost", ["HEAD:garage/fees.py", "HEAD:garage", "HEAD^{tree}"])
@pytest.mark.parametrize(
    "command", [("verify", "--base", "HEAD~1"), ("fix", "--test", "tests/test_voucher.py")]
)
def test_an_object_that_the_repository_lacks_is_named(garage, fixwright, command, lost):
    garage.commit({"tests/test_voucher.py": REGRESSION})
    name = garage.git("rev-parse", lost)
    (garage.repository / ".git/objects" / name[:2] / name[2:]).unlink()

    answer = fixwright((2, 3), command[0], "repository", *command[1:])

    said = answer["error"]["message"] if "error" in answer else answer["reason"]
    assert "git fsck" in said
