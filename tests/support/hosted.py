"""The garage with its repository on a forge's double, and what a model says to mend it."""

from contextlib import contextmanager

from tests.support.garage import (
    ACCOUNT,
    APPROVES,
    FIX,
    PROPOSE,
    PUBLISH,
    REGRESSION,
    REVIEW,
    stage_and_verify,
)
from tests.support.loopback import eventually
from tests.support.provider import plans, says, step

REPORT = "Four hours with a voucher of 50 cost 1000. I expected 1150."
WEBHOOK_SECRET = "a webhook's secret"
MENDED = {"garage/fees.py": f"RATE = 300\n\n\ndef fee(hours, voucher):\n    return {FIX}\n"}


@contextmanager
def configured(double, monkeypatch):
    """Serve it, with the environment set to use it."""
    with double.serving():
        for name, value in double.env.items():
            monkeypatch.setenv(name, value)
        yield double


class Hosted:
    def __init__(self, garage, double, slug="acme/garage"):
        self.garage, self.double = garage, double
        self.repo = double.create(slug, garage.repository)
        self.write_profile()

    def write_profile(self, publication=(), **settings):
        own = {"poll_s": 0.3, "allow_offline": True, **dict(publication)}
        self.garage.write_profile(repository=self.repo.url, publication=own, **settings)

    def labelled_issue(self, body=REPORT, by="maintainer"):
        """In place of the wrong stay."""
        del self.garage.observations[1:]
        number = self.repo.open_issue("A voucher comes off every hour", body)
        self.repo.label(number, "fixwright", by)
        return number

    @property
    def ours(self):
        return [name for name in self.repo.branches if name.startswith("fixwright/")]

    def said(self, number):
        return [comment.text for comment in self.repo.comments(number)]

    def once_said(self, number, words):
        eventually(lambda: any(words in text for text in self.said(number)))


def becomes(garage, outcome, number=1):
    """The case of that ordinal, once it has that outcome."""
    garage.ended(number)
    eventually(lambda: garage.cases()[number - 1]["outcome"] == outcome)
    return garage.cases()[number - 1]


def looked_twice(garage, monkeypatch):
    """Wait until the forge has been looked at from start to finish."""
    schedule, looks = type(garage.store.schedule), []
    release = schedule.release

    def count_looks(self, name, holder):
        release(self, name, holder)
        if " " not in name:  # a service's bare name is the poll of its forge
            looks.append(name)

    with monkeypatch.context() as patch:
        patch.setattr(schedule, "release", count_looks)
        eventually(lambda: len(looks) >= 2)


def script_a_repair(provider, account=ACCOUNT):
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify())
    provider.script("synthesis", account)
    provider.script("review", APPROVES)


def script_a_revision(provider):
    test = f"{REGRESSION}\n\ndef test_two_hours():\n    assert fee(2, 50) == 550\n"
    edit = {"path": "tests/test_voucher.py", "search": REGRESSION, "replace": test}
    provider.script(
        "repair",
        plans(
            step("stage", "stage_candidate", on="c1", edits=[edit]),
            step("verify", "verify_candidate", candidate="${stage.candidate}"),
        ),
    )
    provider.script("synthesis", says({"title": "Test another stay", "cause": "It was asked for."}))
    provider.script("review", APPROVES)
