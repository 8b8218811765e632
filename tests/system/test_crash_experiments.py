"""A repairer learns from an experiment whether its test shows the crash."""

import pytest

from tests.support.provider import concludes, plans, step

TEST = "from library.loans import last_due\n\n\ndef test_no_loans():\n    last_due([])\n"


@pytest.mark.slow
def test_an_experiment_tells_the_repairer_that_the_crash_was_seen(library, provider):
    gives_up = concludes(candidate=None, title="", explanation="A look.", dismissed="no_defect")
    experiment = step("try", "run_experiment", script=TEST, as_test="tests/test_new.py")
    provider.script("coordinator", plans(step("fix", "propose_repair", problem="A 500.")))
    provider.script("repair", plans(experiment), gives_up)

    with library.maintained(provider):
        library.report(library.crashed())
        library.ended()

    assert (
        "tests/test_new.py::test_no_loans fails while ValueError passes through last_due"
        in provider.told("repair")
    )
