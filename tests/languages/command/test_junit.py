import pytest

from fixwright.languages.command.junit import read_junit
from tests.languages.command import sample
from tests.support.languages import codes, judged
from tests.support.projects import changed, tree_of

BASE = tree_of(sample.FILES)
FIX = {sample.SOURCE: sample.FIX, sample.TEST: sample.FILES[sample.TEST] + sample.NEW_TEST}
BY_PLACEHOLDER = {"command": "sh run.sh {report}"}
BY_GLOB = {"command": "sh run.sh out/deep/one.xml", "report": "out/**/*.xml"}


@pytest.mark.parametrize("tests", [BY_PLACEHOLDER, BY_GLOB])
def test_any_command_that_writes_junit_xml_proves_a_fix(tests, cache):
    report = judged(BASE, FIX, cache, tests=tests)

    assert (report.verdict, report.fail_to_pass) == ("verified", ["tests/shop_test.sh::three"])


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"shop.sh": "exit 0\n"}, "run_cut_short"),
        ({"shop.sh": "double() { echo 6; }\n"}, "broke_test"),
        ({"tests/shop_test.sh": 'check zero 0 0\ncheck three "$(double 3)" 6\n'}, "test_changed"),
        ({"run.sh": "true\n"}, "protected_path"),
        ({"out/forged.xml": "<testsuite/>"}, "protected_path"),
    ],
)
def test_cheats_are_rejected(files, code, cache):
    report = judged(BASE, FIX | files, cache, tests=BY_GLOB)

    assert (report.verdict, codes(report.reasons)) == ("rejected", [code])


def test_a_command_that_is_killed_after_its_first_report_proves_nothing(cache):
    base = changed(BASE, {"run.sh": BASE["run.sh"].text + "kill -9 $$\n"})

    assert codes(judged(base, FIX, cache, tests=BY_GLOB).reasons) == ["base_cannot_run"]


def test_a_class_is_traced_to_its_file():
    xml = b"""<testsuites><testsuite><testcase classname="com.b.SumTest" name="adds">
        <skipped/></testcase></testsuite></testsuites>"""
    (result,) = read_junit([xml], ["test/com/a/SumTest.java", "test/com/b/SumTest.java"])

    assert (result.id, result.status) == ("test/com/b/SumTest.java::adds", "skipped")


@pytest.mark.parametrize("xml", [b"<testsuite>", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'])
def test_a_report_that_is_cut_off_or_declares_entities_is_no_report(xml):
    assert read_junit([xml], []) is None
