"""A trigger for each origin that commands show."""

from fixwright.domain import trigger as kinds


def trigger_of(origin, about="order", service="shop"):
    return {
        "feed": kinds.ViolationTrigger(service=service, operation=about, rules=["total"]),
        "fix": kinds.ReportTrigger(service=service, summary=about),
        "verify": kinds.ChangeTrigger(service=service, commits=about),
        "submission": kinds.SubmissionTrigger(service=service, task_key=about),
        "issue": kinds.IssueTrigger(service=service, repository=about, number=1),
        "alert": kinds.AlertTrigger(service=service, name=about),
        "finding": kinds.FindingTrigger(service=service, incident=about),
    }[origin]
