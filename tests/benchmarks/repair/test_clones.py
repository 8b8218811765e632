import pytest

from benchmarks.repair.cases import CommitBug, SweBenchBug
from benchmarks.repair.clones import find_clone
from benchmarks.repair.project import project_of
from fixwright.domain.errors import BadInput
from fixwright.git import Repository


@pytest.fixture
def find(case, tmp_path):
    return lambda clones, **fields: find_clone(
        clones, CommitBug(**case | fields), tmp_path / "cache"
    )


def lose(clone, name):
    blob = clone.git("rev-parse", name)
    (clone.repository / ".git/objects" / blob[:2] / blob[2:]).unlink()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["--bare", "--no-bare"])
@pytest.mark.parametrize(
    "place", ["acme/repository", "acme+repository/repo", "repository.git", "voucher"]
)
def test_a_clone_is_found_in_any_usual_place(find, clone, case, tmp_path, place, kind):
    clone.git("clone", "--quiet", kind, ".", tmp_path / "clones" / place)

    assert find(tmp_path / "clones").base == case["base"]


def test_a_plain_folder_is_not_taken_for_the_repository_around_it(find, clone):
    with pytest.raises(BadInput, match=r"Case voucher: Cannot reach .*github.com/garage.git"):
        find(clone.repository, repo="garage")


def test_a_repository_that_is_not_here_is_cloned_once(find, clone, case, github, tmp_path):
    clone.git("clone", "--quiet", "--bare", ".", github / "acme/repository.git")

    first = find(None)
    github.rename(tmp_path / "out-of-reach")

    assert first.git_dir.is_relative_to(tmp_path / "cache")
    assert (find(None).git_dir, first.base) == (first.git_dir, case["base"])


def test_a_missing_commit_is_named(find, tmp_path):
    with pytest.raises(BadInput, match=r"Case voucher: fix: .* has no commit v9"):
        find(tmp_path, fix="v9")


def test_the_copy_holds_the_bases_history_and_nothing_later(find, clone, tmp_path):
    base = clone.commit({"later.py": "first"})
    fix = clone.commit({"later.py": "second"})
    clone.git("tag", "--annotate", "--message", "Release", "v2")
    clone.git("gc", "--quiet")
    before = files_in(clone.repository)

    find(tmp_path, base=base, fix=fix).copy_base(tmp_path / "copy")

    copy = Repository(tmp_path / "copy")
    stored = copy.run("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
    reachable = clone.git("rev-list", "--objects", "--no-object-names", base)
    assert set(stored.split()) == set(reachable.split())
    assert (copy.commit_of("HEAD"), copy.run("status", "--porcelain")) == (base, "")
    assert str(clone.repository).encode() not in b"".join(files_in(tmp_path / "copy").values())
    assert files_in(clone.repository) == before


def test_a_shallow_clone_is_enough(find, clone, case, tmp_path):
    fix = clone.commit({"later.py": ""})
    clone.git("clone", "--quiet", "--depth=2", clone.repository.as_uri(), tmp_path / "few/voucher")

    find(tmp_path / "few", base=case["fix"], fix=fix).copy_base(tmp_path / "copy")

    assert Repository(tmp_path / "copy").run("rev-list", "HEAD").split() == [case["fix"]]


def test_a_lost_file_matters_only_if_the_base_has_it(find, clone, case, tmp_path):
    lose(clone, f"{case['base']}:garage/fees.py")

    with pytest.raises(BadInput, match=f"cannot supply every file of {case['base'][:12]}"):
        find(tmp_path).copy_base(tmp_path / "copy")
    find(tmp_path, base=case["fix"]).copy_base(tmp_path / "copy")

    assert (tmp_path / "copy/garage/fees.py").is_file()


def test_a_rows_patches_give_the_real_fix_and_leave_the_clone_alone(
    find, clone, case, row, tmp_path
):
    found, before = find(tmp_path), files_in(clone.repository)

    project = project_of(SweBenchBug(**row), found)

    assert project.fixed == project_of(CommitBug(**case), found).fixed
    assert project.test_files == ["tests/test_hidden.py"]
    assert files_in(clone.repository) == before
    with pytest.raises(BadInput, match="patch: it does not apply"):
        project_of(SweBenchBug(**row | {"patch": row["test_patch"]}), found)
