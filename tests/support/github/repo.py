"""One repository, and what people do to it. None of that counts as a call."""

import tempfile
from collections import defaultdict
from functools import wraps

from tests.support.bare import BareRepository, git
from tests.support.github.access import BOT
from tests.support.github.records import (
    CheckRun,
    Comment,
    Edit,
    Event,
    Issue,
    Pull,
    Review,
    Status,
    WorkflowRun,
)
from tests.support.github.workflows import Workflows

ACTIONS_APP = 15368


def _in_turn(method):
    @wraps(method)
    def locked(self, *arguments, **options):
        with self.github.lock:
            return method(self, *arguments, **options)

    return locked


class Repo(BareRepository):
    def __init__(self, github, slug, private, parent=None):
        self.github, self.slug, self.private, self.parent = github, slug, private, parent
        self.owner, self.name = slug.split("/")
        self.id = github.tick()
        super().__init__(github.folder / f"{slug}.git")
        self.drafts = True
        """False is a plan that has neither drafts nor rulesets."""
        self.archived = False
        self.has_issues = True
        self.roles = {"maintainer": "write", "stranger": "read", BOT: "write"}
        self.teams = {"reviewers"}
        self.known_labels = ["bug", "fixwright"]
        self.classic_checks = []
        self.rules = []
        self.check_runs = []
        self.workflow_runs = []
        self.workflows = Workflows(self)
        self.squash_message, self.merge_message = "COMMIT_MESSAGES", "PR_TITLE"
        """The settings for the body of each method's default message; also PR_BODY or BLANK."""
        self.issues = {}
        """By number. Pull requests are among them, as on GitHub."""
        self._statuses = defaultdict(list)

    @property
    def url(self):
        return f"{self.github.web}/{self.slug}"

    @property
    def pulls(self):
        self.follow_branches()
        return [one for one in self.issues.values() if isinstance(one, Pull)]

    def comments(self, number):
        return list(self.issues[number].comments)

    def statuses(self, commit):
        """The oldest comes first."""
        return list(self._statuses[commit])

    @_in_turn
    def open_issue(self, title, body="", by="stranger"):
        """Returns its number."""
        return self._add(Issue, "issues", title=title, body=body or None, by=by).number

    @_in_turn
    def edit_issue(self, number, *, title=None, body=None, by="stranger"):
        """A new title leaves an event. A new body leaves none, and shows only in GraphQL."""
        issue = self.issues[number]
        if title is not None:
            rename = {"from": issue.title, "to": title}
            issue.events.append(Event(self.touch(number), by, "renamed", rename=rename))
            issue.title = title
        if body is not None:
            issue.edits.append(Edit(self.touch(number), by))
            issue.body = body or None

    @_in_turn
    def label(self, number, name, by="maintainer"):
        """Returns the event's id. A label that is there is first taken off."""
        known = {label.casefold(): label for label in self.known_labels}
        if name.casefold() not in known:
            self.known_labels.append(name)
        name, issue = known.get(name.casefold(), name), self.issues[number]
        if name in issue.labels:
            self.unlabel(number, name, by)
        issue.labels.append(name)
        issue.events.append(Event(self.touch(number), by, "labeled", name))
        return issue.events[-1].id

    @_in_turn
    def unlabel(self, number, name, by="maintainer"):
        self.issues[number].labels.remove(name)
        self.issues[number].events.append(Event(self.touch(number), by, "unlabeled", name))

    @_in_turn
    def comment(self, number, text, by="maintainer"):
        comment = Comment(self.touch(number), by, text)
        self.issues[number].comments.append(comment)
        return comment

    @_in_turn
    def review(self, number, state, text="", by="maintainer", comments=()):
        """Returns its id. Each of `comments` is (path, line, text)."""
        assert state.upper() in ("APPROVED", "CHANGES_REQUESTED", "COMMENTED"), state
        self.follow_branches()
        pull = self.issues[number]
        review = Review(self.touch(number), by, state.upper(), text, pull.head, list(comments))
        pull.reviews.append(review)
        pull.reviewers = [name for name in pull.reviewers if name != by]
        return review.id

    @_in_turn
    def dismiss(self, number, review_id):
        next(one for one in self.issues[number].reviews if one.id == review_id).state = "DISMISSED"

    @_in_turn
    def push(self, branch, files, by="maintainer"):
        """Returns the commit. None deletes a file; a new branch starts from the default one."""
        commit = self.commit_files(branch, files, by)
        self.github.follow_branches()
        return commit

    @_in_turn
    def open_pull(self, files, by="maintainer", fork=False, *, title="A change", base=None):
        """Returns its number."""
        base, branch = base or self.default_branch, f"patch-{len(self.issues) + 1}"
        source = self.github.fork(self, by) if fork else self
        source.git("fetch", "--quiet", self.path, f"refs/heads/{base}:refs/heads/{branch}")
        source.push(branch, files, by)
        return self.add_pull(source, branch, base, title=title, body=None, by=by).number

    @_in_turn
    def mark_ready(self, number, by="maintainer"):
        self._set_draft(number, False, by, "ready_for_review", "ready_for_review")

    @_in_turn
    def convert_to_draft(self, number, by="maintainer"):
        self._set_draft(number, True, by, "convert_to_draft", "converted_to_draft")

    def _set_draft(self, number, draft, by, event, action):
        self.follow_branches()
        pull = self.issues[number]
        assert pull.draft != draft, f"#{number} is that already"
        pull.draft = draft
        pull.events.append(Event(self.touch(number), by, event))
        self.workflows.on_pull(action, pull)

    @_in_turn
    def close(self, number):
        self.follow_branches()
        self.issues[number].state = "closed"
        self.touch(number)

    @_in_turn
    def merge(self, number, how="merge"):
        """Returns the base branch's new head. A draft has to be marked ready first, and is."""
        self.follow_branches()
        pull = self.issues[number]
        assert pull.state == "open", f"#{number} is {pull.state}"
        if pull.draft:
            self.mark_ready(number)
        onto, head = self.branches[pull.base], pull.head
        merged, squashed = self._default_messages(pull)
        steps = {
            "merge": [("merge", "--no-ff", "-m", merged, head)],
            "squash": [("merge", "--squash", head), ("commit", "-m", squashed)],
            "rebase": [("rebase", "--force-rebase", "--no-keep-empty", onto, head)],
        }
        with tempfile.TemporaryDirectory() as work:
            git(work, "clone", "--quiet", "--shared", "--branch", pull.base, self.path, ".")
            for step in steps[how]:
                git(work, *step)
            git(work, "push", "--quiet", "origin", f"HEAD:refs/heads/{pull.base}")
        pull.state, pull.merge_commit = "merged", self.branches[pull.base]
        self.touch(number)
        self.follow_branches()
        return pull.merge_commit

    def _default_messages(self, pull):
        """Of a merge commit, and of a squash, which does not count merge commits."""
        among = f"{pull.base_head}..{pull.head}"
        log = self.git("log", "-z", "--reverse", "--no-merges", "--format=%B", among)
        messages = log.rstrip("\0").split("\0")
        bodies = {"PR_TITLE": pull.title, "PR_BODY": pull.body or "", "BLANK": ""}
        title, bodies["COMMIT_MESSAGES"] = pull.title, "\n".join(f"* {each}" for each in messages)
        if len(messages) == 1 and self.squash_message == "COMMIT_MESSAGES":
            title, _, bodies["COMMIT_MESSAGES"] = messages[0].partition("\n\n")
        merged = f"Merge pull request #{pull.number} from {pull.source.owner}/{pull.branch}"
        return (
            f"{merged}\n\n{bodies[self.merge_message]}",
            f"{title.strip()} (#{pull.number})\n\n{bodies[self.squash_message]}",
        )

    def require_checks(self, *names, ruleset=False, app_id=None):
        """By classic protection of the default branch, or by a ruleset."""
        if not ruleset:
            self.classic_checks += [{"context": name, "app_id": app_id} for name in names]
            return
        source = {"integration_id": app_id} if app_id else {}
        self.add_rule(
            self.default_branch,
            "required_status_checks",
            required_status_checks=[{"context": name, **source} for name in names],
        )

    def add_rule(self, pattern, kind, **parameters):
        """A ruleset's rule for the branches that match. Only `non_fast_forward` is enforced."""
        if kind == "non_fast_forward":
            self.git("config", "receive.denyNonFastForwards", "true")
        rule = {"type": kind} | ({"parameters": parameters} if parameters else {})
        self.rules.append((pattern, rule))

    @_in_turn
    def check_run(
        self,
        commit,
        name,
        conclusion,
        summary="",
        annotations=(),
        app_id=ACTIONS_APP,
        *,
        step="Run tests",
        log=None,
    ):
        """With no conclusion it is still running. Each annotation is (path, line, text).

        One of Actions with no summary is a job, which ended at `step` and wrote `log`.
        """
        fields = commit, name, conclusion, summary, list(annotations), app_id, step, log
        self.check_runs.append(CheckRun(self.github.tick(), *fields))

    @_in_turn
    def finish_run(
        self, commit, passed, branch="main", log="", junit=None, name="ci.yml", event="push"
    ):
        """A workflow's run of one job. With no `log`, that has expired."""
        conclusion = "success" if passed else "failure"
        self.check_run(commit, "test", conclusion, log=log)
        fields = name, commit, branch, event, conclusion, self.check_runs[-1], junit
        self.workflow_runs.append(WorkflowRun(self.github.tick(), *fields))

    @_in_turn
    def set_status(self, commit, context, state, description=None):
        self._statuses[commit].append(Status(self.github.tick(), context, state, description))
        return self._statuses[commit][-1]

    def add_pull(self, source, branch, base, *, draft=False, **fields):
        places = {"source": source, "branch": branch, "base": base}
        heads = {"head": source.branches[branch], "base_head": self.branches[base]}
        pull = self._add(Pull, "pull", draft=draft, **places, **heads, **fields)
        self._publish_head(pull)
        self.workflows.on_pull("opened", pull)
        return pull

    def touch(self, number):
        self.issues[number].updated = self.github.tick()
        return self.issues[number].updated

    @_in_turn
    def follow_branches(self):
        """An open pull request moves with its branch, and ends if that is deleted or merged."""
        self.workflows.follow_pushes()
        pulls = [x for x in self.issues.values() if isinstance(x, Pull) and x.state == "open"]
        involved = {repo for pull in pulls for repo in (self, pull.source)}
        heads = {repo: repo.branches for repo in involved}
        for pull in pulls:
            head, base_head = heads[pull.source].get(pull.branch), heads[self].get(pull.base)
            if (head, base_head) == (pull.head, pull.base_head):
                continue
            self.touch(pull.number)
            if not (head and base_head):
                pull.state = "closed"
                continue
            was_pushed_to = head != pull.head
            pull.head, pull.base_head = head, base_head
            self._publish_head(pull)
            if was_pushed_to:
                self.workflows.on_pull("synchronize", pull)
            if self.contains(base_head, head):
                pull.state, pull.merge_commit = "merged", base_head

    def _publish_head(self, pull):
        ref = f"+refs/heads/{pull.branch}:refs/pull/{pull.number}/head"
        self.git("fetch", "--quiet", pull.source.path, ref)

    def _add(self, kind, page, **fields):
        number, now = len(self.issues) + 1, self.github.tick()
        url = f"{self.url}/{page}/{number}"
        self.issues[number] = kind(id=now, updated=now, number=number, url=url, **fields)
        return self.issues[number]
