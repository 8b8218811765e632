"""Which pipelines an event starts, which it skips, and what a commit status does to them.

`[skip ci]` in the head commit's message skips a branch pipeline and a merge request pipeline. It
does not skip a merged results pipeline, whose commit is GitLab's own and quotes the title.
`git push -o ci.skip` skips only the branch pipeline. A draft runs pipelines like any other merge
request, and marking it ready starts none.
"""

import re

import yaml

from tests.support.gitlab.errors import Refused
from tests.support.gitlab.records import Job, Pipeline, Status

CONFIG = ".gitlab-ci.yml"

_SKIP = re.compile(r"(?i)\[(ci[ _-]skip|skip[ _-]ci)\]")
_CONDITION = re.compile(r"""\$(\w+)(?:\s*([=!][=~])\s*(\$\w+|"[^"]*"|'[^']*'|/.*/))?""")
_TRANSITIONS = {"pending": "enqueue", "running": "run"}


def skips(message):
    return bool(_SKIP.search(message))


class Pipelines:
    """Of the configuration, only `rules:if`, `when: never` and `only` are evaluated."""

    def __init__(self, repo):
        self._repo = repo
        self.all = []
        self.merged_results = False

    @property
    def runs(self):
        """Those that were given jobs, and so ran the repository's code."""
        return [each for each in self.all if each.jobs]

    def add(self, source, ref, branch, commit, by, **more):
        number, now = len(self.all) + 1, self._repo.gitlab.tick()
        self.all.append(Pipeline(now, number, source, ref, branch, commit, by, **more))
        return self.all[-1]

    def of_pull(self, pull):
        """The latest comes first."""
        heads = {version.head for version in pull.versions}
        own = f"refs/merge-requests/{pull.number}/"
        return [
            each
            for each in reversed(self.all)
            if each.ref.startswith(own) or (each.ref == pull.branch and each.commit in heads)
        ]

    def on_branch(self, branch, commit, by, *, source="push", options=()):
        """One that is asked for by the API is never skipped."""
        if (config := self._config(commit)) is None:
            return None
        is_open = any(
            x.state == "open" and x.branch == branch for x in self._repo.requests.values()
        )
        variables = {
            "CI_COMMIT_BRANCH": branch,
            "CI_OPEN_MERGE_REQUESTS": "open" if is_open else None,
        }
        skipped = source == "push" and ("ci.skip" in options or skips(self._repo.message(commit)))
        return self._start(config, variables, skipped, source, branch, branch, commit, by)

    def on_pull(self, pull, by):
        if (config := self._config(pull.head)) is None:
            return None
        variables = {
            "CI_MERGE_REQUEST_IID": str(pull.number),
            "CI_MERGE_REQUEST_ID": str(pull.id),
            "CI_MERGE_REQUEST_TITLE": pull.title,
            "CI_MERGE_REQUEST_DRAFT": str(pull.draft).lower(),
            "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": pull.branch,
            "CI_OPEN_MERGE_REQUESTS": "open",
        }
        ref, commit = f"refs/merge-requests/{pull.number}/head", pull.head
        if self.merged_results:
            ref, onto = f"refs/merge-requests/{pull.number}/merge", self._repo.branches[pull.base]
            commit = self._repo.merged(onto, pull.head, self._repo.merge_message(pull))
            self._repo.git("update-ref", ref, commit)
        skipped, source = skips(self._repo.message(commit)), "merge_request_event"
        return self._start(config, variables, skipped, source, ref, pull.branch, commit, by)

    def _config(self, commit):
        path = self._repo.settings["ci_config_path"] or CONFIG
        text = self._repo.git("cat-file", "blob", f"{commit}:{path}", check=False)
        return yaml.safe_load(text) if text else None

    def _start(self, config, variables, skipped, source, ref, branch, commit, by):
        if skipped:
            return self.add(source, ref, branch, commit, by)
        variables |= {
            "CI_PIPELINE_SOURCE": source,
            "CI_COMMIT_REF_NAME": branch,
            "CI_DEFAULT_BRANCH": self._repo.default_branch,
        }
        jobs = [Job(self._repo.gitlab.tick(), name, "running") for name in _jobs(config, variables)]
        return self.add(source, ref, branch, commit, by, jobs=jobs) if jobs else None

    def matching(self, commit, ref=None, number=None):
        """The pipeline that a status joins, even if that was skipped."""
        fitting = (x for x in reversed(self.all) if x.commit == commit and ref in (None, x.ref))
        return next((x for x in fitting if number in (None, x.id) and not x.is_dangling), None)

    def post_status(self, pipeline, context, state, by, **details):
        """An unfinished status moves on, but never to the same state. A finished one is redone."""
        same = [each for each in pipeline.statuses if each.context == context]
        status = next((x for x in same if x.state in _TRANSITIONS and x.by == by), None)
        if status and state in (status.state, "pending"):
            event = _TRANSITIONS[state]
            reason = f'(Reason(s): Status cannot transition via "{event}")'
            raise Refused(
                400, f"Cannot transition status via :{event} from :{status.state} {reason}"
            )
        if status is None:
            for each in same:
                each.retried = True
            status = Status(self._repo.gitlab.tick(), context, state, by)
            pipeline.statuses.append(status)
        vars(status).update(details, state=state)
        return status


def _jobs(config, variables):
    workflow = config.get("workflow", {}).get("rules")
    if workflow and not _allowed(workflow, variables):
        return []
    kind = "branches" if "CI_COMMIT_BRANCH" in variables else "merge_requests"
    usual = [kind] if workflow else ["branches"]
    return [
        name
        for name, job in config.items()
        if isinstance(job, dict) and "script" in job and not name.startswith(".")
        if (_allowed(job["rules"], variables) if "rules" in job else kind in job.get("only", usual))
    ]


def _allowed(rules, variables):
    for rule in rules:
        choices = [each.split("&&") for each in rule.get("if", "").split("||")]
        if "if" not in rule or any(all(_holds(x, variables) for x in each) for each in choices):
            return rule.get("when") != "never"
    return False


def _holds(condition, variables):
    name, operator, other = _CONDITION.fullmatch(condition.strip()).groups()
    value = variables.get(name)
    if not operator:
        return bool(value)
    other = variables.get(other[1:]) if other.startswith("$") else other[1:-1]
    agrees = bool(re.search(other, value or "")) if operator.endswith("~") else value == other
    return agrees == operator.startswith("=")
