"""A tiny service with a defect, and all of fixwright maintaining it inside the test's process."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from textwrap import dedent
from urllib.parse import parse_qs, urlsplit

import yaml

from fixwright.admin.skills import sync_skills
from fixwright.domain.spend import DAY_S
from fixwright.harness.skill_files import read_skill_files
from fixwright.mesh.component import installed_components, load_component
from fixwright.mesh.in_process import in_process
from fixwright.mesh.trust import install_profiles
from fixwright.settings import load_settings
from fixwright.settings.modes import Command
from fixwright.store.summary import summary
from tests.support.loopback import Response, eventually, http_server
from tests.support.parts import require
from tests.support.provider import KEY, concludes, plans, says, step

TOKEN = "garage-evidence-7f3a9c"
DEFECT, FIX = "hours * RATE - voucher * hours", "hours * RATE - voucher"
FILES = {
    "CONTRACT.md": "Parking costs 300 an hour. A voucher comes off the stay once.\n",
    "garage/__init__.py": "",
    "garage/fees.py": f"RATE = 300\n\n\ndef fee(hours, voucher):\n    return {DEFECT}\n",
    "tests/test_fees.py": """
        from garage.fees import fee


        def test_an_hour_costs_300():
            assert fee(1, 0) == 300
    """,
    "replay.py": """
        import json
        import sys

        from garage.fees import fee

        for line in sys.stdin:
            seen = json.loads(line)
            asked = seen["request"]
            result = {"fee": fee(asked["hours"], asked["voucher"]), "plate": asked["plate"]}
            print(json.dumps({"id": seen["id"], "result": result}))
    """,
}
REGRESSION = (
    "from garage.fees import fee\n\n\ndef test_voucher_once():\n    assert fee(4, 50) == 1150\n"
)


def edits(fix=FIX, test=REGRESSION):
    return [
        {"path": "garage/fees.py", "search": DEFECT, "replace": fix},
        {"path": "tests/test_voucher.py", "search": "", "replace": test},
    ]


def stage_and_verify(**arguments):
    return plans(
        step("stage", "stage_candidate", **{"edits": edits(), **arguments}),
        step("verify", "verify_candidate", candidate="${stage.candidate}"),
        reasoning="SECRET REASONING",
    )


def proposes(candidate="c1"):
    return concludes(candidate=candidate, title="Take it off once", explanation="SECRET REASONING")


PROPOSE = step("fix", "propose_repair", problem="The voucher comes off every hour.")
REVIEW = step("review", "review_candidate", candidate="${fix.candidate}")
PUBLISH = step("publish", "publish_draft", ["review"], candidate="${fix.candidate}")
ACCOUNT = says({"title": "Take a voucher off once", "cause": "`fee` multiplied it by the hours."})
APPROVES = concludes(verdict="approve", summary="It matches the contract.", answers=[])
GIVES_UP = concludes(conclusion="needs_human", reason="I could not do it.")


class Garage:
    files = {path: dedent(text).lstrip() for path, text in FILES.items()}

    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache
        self.repository, self.home = folder / "repository", folder / "home"
        self.observations, self.feed_down, self.node = [], False, None
        self.repository.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        # Every garage of a day has one first commit, so the search writes one test for them all.
        self.serving = self.commit(self.files, at=time.time() // DAY_S * DAY_S)

    def git(self, *arguments, **variables):
        identity = "-c", "user.name=Owner", "-c", "user.email=owner@example.com"
        command = ["git", "-C", self.repository, *identity, *arguments]
        env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, **variables}
        return subprocess.check_output(command, text=True, env=env).strip()

    def commit(self, files, at=None):
        for path, text in files.items():
            (self.repository / path).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / path).write_text(text)
        self.git("add", "--all")
        dates = {f"GIT_{who}_DATE": f"@{at:.0f} +0000" for who in ("AUTHOR", "COMMITTER") if at}
        self.git("commit", "--quiet", "-m", f"Change {', '.join(files)}", **dates)
        return self.git("rev-parse", "HEAD")

    @property
    def branches(self):
        return self.git("branch", "--list", "fixwright/*", "--format=%(refname:short)").split()

    def park(self, hours, voucher=0, plate="AB-1234-CD", fee=None):
        """One stay, charged as the defect charges it unless `fee` says otherwise."""
        number = len(self.observations) + 1
        fee = hours * 300 - voucher * hours if fee is None else fee
        self.observations.append(
            {
                "id": f"stay-{number}",
                "at": "2026-01-01T00:00:00Z",
                "revision": self.serving,
                "operation": "leave",
                "request": {"hours": hours, "voucher": voucher, "plate": plate},
                "result": {"fee": fee, "plate": plate},
                "record_id": str(number),
            }
        )

    def _answer(self, method, path, headers, body):
        url = urlsplit(path)
        if self.feed_down or headers.get("Authorization") != f"Bearer {TOKEN}":
            return Response({}, 503 if self.feed_down else 401)
        if url.path.startswith("/stays/"):
            return Response(self.observations[int(url.path.rpartition("/")[2]) - 1]["result"])
        query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
        page = self.observations[query.get("after", 0) :][: query["limit"]]
        return Response({"observations": page, "next": query.get("after", 0) + len(page)})

    @contextmanager
    def serving_feed(self, host="127.0.0.1"):
        with http_server(self._answer, host) as self.url:
            self.write_profile()
            yield self

    def write_profile(self, evidence=(), **settings):
        rule = "request.hours * 300 - request.voucher"
        profile = {
            "version": 1,
            "service": "garage",
            "repository": str(self.repository),
            "evidence": {
                "token_env": "GARAGE_TOKEN",
                "feed": f"{self.url}/feed",
                "record": f"{self.url}/stays/{{record_id}}",
                "private": ["request.plate"],
                "poll_s": 0.25,
                **dict(evidence),
            },
            "rules": [{"name": "voucher-once", "expect": {"result.fee": rule}}],
            "replay": {"command": "python replay.py"},
            "changes": {"allow": ["garage/**", "tests/**"]},
            **settings,
        }
        self.profile = self.folder / "fixwright.yaml"
        draft = self.folder / "draft.yaml"
        draft.write_text(yaml.safe_dump(profile))
        draft.replace(self.profile)

    def settings(self, provider=None, **flags):
        if provider:
            flags = {"OPENROUTER_API_KEY": KEY, "model_base_url": provider.url, **flags}
        quick = {"retry_s": 0.01, "park_s": 0.2, "mode": Command()}
        return load_settings(**{"home": self.home, "cache_dir": self.cache, **quick, **flags})

    @contextmanager
    def maintained(self, provider=None, *, without=(), extra=(), **flags):
        require(shutil.which("bwrap"), "bubblewrap")
        settings = self.settings(provider, **flags)
        install_profiles(settings, [self.profile])
        with in_process(settings) as operator:
            sync_skills(operator.mesh, read_skill_files(None))
        names = sorted(installed_components().keys() - {"registry", *without})
        names.sort(key="coordinator".__eq__)  # it starts work at once, so it goes last
        with in_process(settings, [*extra, *map(load_component, names)]) as self.node:
            yield self

    @property
    def store(self):
        return self.node.store

    def cases(self):
        return [summary(self.store, case) for case in self.store.cases.listed()]

    def ended(self, number=1):
        """The case of that ordinal, once it has ended."""
        listed = self.store.cases.listed
        eventually(lambda: [case for case in listed()[number - 1 : number] if case.ending])
        return self.cases()[number - 1]

    def collected(self):
        """Wait until the feed is read to its end, and admission has had its turn."""
        intake = self.store.observations
        eventually(lambda: intake.feed("garage").cursor == str(len(self.observations)))
        for _ in range(2):
            read = intake.feed("garage").collected_at
            eventually(lambda read=read: intake.feed("garage").collected_at != read)

    def run(self, provider=None, **flags):
        """Maintain the service until its first case ends; return that case."""
        with self.maintained(provider, **flags):
            return self.ended()
