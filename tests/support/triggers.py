"""A trigger for each origin that commands show."""

from fixwright.domain import trigger as kinds
from fixwright.domain.forge import CiRun


def ci_run(number=1, *, name="CI", passed=False):
    url = f"https://forge.example/runs/{number}"
    return CiRun(id=number, name=name, url=url, commit=f"{number:040}", passed=passed)


def trigger_of(origin, about="order", service="shop"):
    return {
        "feed": kinds.ViolationTrigger(service=service, operation=about, rules=["total"]),
        "fix": kinds.ReportTrigger(service=service, summary=about),
        "verify": kinds.ChangeTrigger(service=service, commits=about),
        "submission": kinds.SubmissionTrigger(service=service, task_key=about),
        "issue": kinds.IssueTrigger(service=service, repository=about, number=1),
        "alert": kinds.AlertTrigger(service=service, name=about),
        "finding": kinds.FindingTrigger(service=service, incident=about),
        "ci": kinds.FailedRunTrigger(service=service, run=ci_run(name=about), last_green=None),
    }[origin]
