"""Tiny Go and JavaScript projects with one defect: `double` squares."""

import json
import re
import shutil

from fixwright.domain.record import digest
from fixwright.gate import verify
from tests.support.parts import require
from tests.support.projects import changed, environment_for, profile_of, tree_of

GO_WRONG = "package shop\n\nfunc Double(n int) int {\n\treturn n * n\n}\n"
GO_TESTS = """\
package shop

import "testing"

func TestDouble(t *testing.T) {
	for _, row := range []struct{ n, want int }{
		{0, 0},
		{2, 4},
	} {
		if got := Double(row.n); got != row.want {
			t.Errorf("got %d", got)
		}
	}
}
"""
GO_BASE = tree_of({"shop.go": GO_WRONG, "shop_test.go": GO_TESTS})

PACKAGES = {"mocha": "11.7.5", "jest": "29.7.0", "vitest": "3.2.4"}


def package_json(runner, script, **more):
    packages = {runner: PACKAGES[runner]} if runner in PACKAGES else {}
    return json.dumps({"scripts": {"test": script}, "devDependencies": packages, **more})


def judged(base, files, cache, *programs, **settings):
    """The gate's report. Under every runner, a verified fix's logs hide the planted test."""
    for program in programs:
        require(shutil.which(program), program)
    profile = profile_of(**settings)
    environment = environment_for(base, profile, cache)
    logs = {}

    def keep(log):
        logs[digest(log.encode())] = log
        return digest(log.encode())

    report = verify(environment, base, changed(base, files), profile, None, keep)
    for run in report.runs if report.verdict == "verified" else ():
        assert_no_plant_in(logs[run.log], run)
    return report


def assert_no_plant_in(log, run):
    assert not re.search(r"(?i)test_[0-9a-f]{16}|planted", log), log
    if run.name == "green" and not run.failed:
        first = log.partition("[run again]")[0]  # the checked run, which the counts are of
        assert not re.search(r"FAIL|\d failed|exit status", first), log
        total = run.passed + run.skipped
        assert not re.search(rf"\b{total + 1} (items|tests|total)", first), log


def codes(notes):
    return [note.code for note in notes]
