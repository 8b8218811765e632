import json

import pytest

from benchmarks.repair.cases import read_bugs, selected
from fixwright.domain.errors import BadInput

FIRST = {"id": "first", "repo": "acme/shop", "base": "a1", "fix": "b2", "report": "It is wrong."}
SECOND = FIRST | {"id": "second", "suite": "tests", "test_files": None, "language": "python"}
ROW = {
    "instance_id": "acme__shop-1",
    "repo": "acme/shop",
    "base_commit": "a1",
    "problem_statement": "It is wrong.",
    "patch": "+fix\n \n",
    "test_patch": "+test\n",
    "FAIL_TO_PASS": '["test_new"]',
    "PASS_TO_PASS": ["test_old"],
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text):
        file = tmp_path / "cases.json"
        file.write_bytes(text.encode())
        return read_bugs(file.relative_to(tmp_path))

    return read


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([FIRST, SECOND]),
        "\ufeff\r\n" + json.dumps([FIRST, SECOND], indent=1).replace("\n", "\r\n"),
        f"\ufeff{json.dumps(FIRST)}\r\n\r\n{json.dumps(SECOND)}\r\n \r\n",
    ],
)
def test_an_array_or_lines_are_read_as_people_save_them(read, text):
    assert [(bug.id, bug.suite) for bug in read(text)] == [("first", []), ("second", ["tests"])]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (json.dumps([FIRST, {"id": "x"}]), "cases.json: case 2 (x): repo: Field required"),
        ("\n" + json.dumps(FIRST | {"report": " "}), "cases.json:2 (first): report:"),
        (json.dumps([FIRST | {"id": "../up"}]), "case 1 (../up): id: must be"),
        (json.dumps([FIRST, FIRST]), "case 2 (first): id: an earlier case has it too"),
        (json.dumps(FIRST) + "\n{oops}", "cases.json:2:2: Expecting property name"),
        (json.dumps([ROW | {"FAIL_TO_PASS": "test_new"}]), "case 1 (acme__shop-1): FAIL_TO_PASS:"),
        ("[7]", "case 1: a case must be a JSON object"),
        ("\n", "cases.json holds no case"),
    ],
)
def test_an_error_names_the_file_the_case_and_the_field(read, text, said):
    with pytest.raises(BadInput) as refused:
        read(text)
    assert said in str(refused.value)


def test_a_swe_bench_row_is_read_with_its_patch_whole(read):
    (bug,) = read(json.dumps(ROW))

    assert (bug.fail_to_pass, bug.pass_to_pass) == (["test_new"], ["test_old"])
    assert (bug.patch, bug.allow_test_changes) == (ROW["patch"], True)


def test_only_selects_cases_and_refuses_an_unknown_id(read):
    bugs = read(json.dumps([FIRST, SECOND]))

    assert selected(bugs, []) == bugs
    assert selected(bugs, ["second", "second"]) == bugs[1:]
    with pytest.raises(BadInput, match="Did you mean second"):
        selected(bugs, ["secnod"])
