import pytest

from benchmarks.repair.predictions import model_patch


@pytest.mark.parametrize("data", [b"no newline", b"a\r\nb\r\n", b"caf\xe9\n", b"\0", b""])
def test_git_applies_the_patch_whatever_a_file_holds(clone, tmp_path, data):
    file, diff = clone.repository / "garage/a file.py", tmp_path / "model.diff"
    file.write_bytes(data)
    clone.git("config", "diff.noprefix", "true")
    head = clone.commit({})
    patch = model_patch(clone.repository, clone.serving, head, ["garage/a file.py"])
    diff.write_bytes(patch.encode())

    clone.git("reset", "--quiet", "--hard", clone.serving)
    clone.git("apply", diff)

    assert file.read_bytes() == data
    assert clone.git("status", "--porcelain") == '?? "garage/a file.py"'
