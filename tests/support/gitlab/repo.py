"""One project, and what people do to it. None of that counts as a call."""

import tempfile
from fnmatch import fnmatchcase
from functools import wraps

from tests.support.bare import BareRepository, git
from tests.support.gitlab import markdown
from tests.support.gitlab.access import DEVELOPER, MAINTAINER
from tests.support.gitlab.pipelines import Pipelines
from tests.support.gitlab.records import (
    DRAFT,
    Issue,
    IssueNumber,
    Job,
    LabelEvent,
    Note,
    Pull,
    Version,
)

_REVIEWS = {
    "approved": ("approved", "approved this merge request"),
    "changes_requested": ("requested_changes", "requested changes"),
    "commented": ("reviewed", "left review comments"),
}


def _in_turn(method):
    @wraps(method)
    def locked(self, *arguments, **options):
        with self.gitlab.lock:
            return method(self, *arguments, **options)

    return locked


class Repo(BareRepository):
    """A `number` means a merge request, unless `open_issue` returned it or only an issue has it."""

    def __init__(self, gitlab, slug, private, parent=None):
        super().__init__(gitlab.folder / f"{slug}.git")
        self.gitlab, self.slug, self.private, self.parent = gitlab, slug, private, parent
        self.owner, _, self.name = slug.rpartition("/")
        self.id = gitlab.tick()
        self.roles = gitlab.access.roles.setdefault(slug, {})
        """Of its direct members."""
        self.settings = {
            "archived": False,
            "issues_access_level": "enabled",
            "merge_requests_access_level": "enabled",
            "builds_access_level": "enabled",
            "merge_method": "merge",
            "squash_option": "default_off",
            "only_allow_merge_if_pipeline_succeeds": False,
            "allow_merge_on_skipped_pipeline": False,
            "only_allow_merge_if_all_discussions_are_resolved": False,
            "remove_source_branch_after_merge": True,
            "autoclose_referenced_issues": True,
            "auto_devops_enabled": False,
            "ci_config_path": "",
            "merge_commit_template": None,
            "squash_commit_template": None,
        }
        """As the API names and shows them."""
        self.protected = {}
        """The least role that may push, by pattern. The default branch starts at Maintainer."""
        self.known_labels = {name: gitlab.tick() for name in ("bug", "fixwright")}
        self.issues, self.requests = {}, {}
        self.pipelines = Pipelines(self)
        self.lag = 0
        """After a push, how many answers still show a merge request's old `sha`."""
        self.quick_actions = []
        """Each that a text held, as (user, "/name argument")."""
        self.notified = []
        """Each mention, as (user, the name that they mentioned)."""
        self._followed = {}

    def initialise(self, source=None):
        super().initialise(source)
        self.protected[self.default_branch] = MAINTAINER
        self._followed = self.branches

    @property
    def url(self):
        return f"{self.gitlab.web}/{self.slug}"

    @property
    def pulls(self):
        self.follow_branches()
        return list(self.requests.values())

    def role_of(self, name):
        return self.gitlab.access.members(self.slug).get(name, 0)

    def role_to_push(self, branch):
        """Of several rules that match, the most permissive holds."""
        roles = [role for pattern, role in self.protected.items() if fnmatchcase(branch, pattern)]
        return min(roles, default=DEVELOPER)

    def is_protected(self, branch):
        return any(fnmatchcase(branch, pattern) for pattern in self.protected)

    def item(self, number):
        is_issue = isinstance(number, IssueNumber) or number not in self.requests
        return (self.issues if is_issue else self.requests)[number]

    def comments(self, number):
        return [note for note in self.item(number).notes if not note.system]

    def statuses(self, commit):
        """The oldest comes first. One that was pending and has finished is still one."""
        found = [x for each in self.pipelines.all if each.commit == commit for x in each.statuses]
        return sorted(found, key=lambda status: status.id)

    def message(self, commit):
        return self.git("log", "-1", "--format=%B", commit)

    @_in_turn
    def open_issue(self, title, body="", by="stranger", *, confidential=False):
        """Returns its number."""
        number, now = IssueNumber(len(self.issues) + 1), self.gitlab.tick()
        fields = {"url": f"{self.url}/-/issues/{number}", "confidential": confidential}
        issue = Issue(id=now, updated=now, number=number, title=title, by=by, **fields)
        self.issues[number] = issue
        self.describe(issue, body, by)
        return number

    @_in_turn
    def edit_issue(self, number, *, title=None, body=None, by="stranger"):
        self.edit(self.issues[number], by, title=title, body=body)

    def edit(self, item, by, *, title=None, body=None):
        """Each change leaves a system note."""
        if title is not None and title.strip() != item.title:
            old, item.title = item.title, title.strip()
            if isinstance(item, Pull) and item.draft != bool(DRAFT.match(old)):
                state = "draft" if item.draft else "ready"
                self.system_note(item, by, f"marked this merge request as **{state}**")
            if DRAFT.sub("", old) != DRAFT.sub("", item.title):
                self.system_note(item, by, f"changed title from **{old}** to **{item.title}**")
            self._notify(by, item.title, old)
        if body is not None and self.describe(item, body, by):
            self.system_note(item, by, "changed the description")

    def describe(self, item, body, by):
        """Returns whether that changed its description."""
        old, (body, commands) = item.body, markdown.quick_actions(body)
        item.body = body or None
        self._notify(by, body, old)
        self._run(item, commands, by)
        return item.body != old

    @_in_turn
    def label(self, number, name, by="maintainer"):
        """Returns the event's id. A label that is there is first taken off."""
        item = self.item(number)
        self.set_labels(item, [each for each in item.labels if each != name], by)
        self.set_labels(item, [*item.labels, name], by)
        return item.label_events[-1].id

    @_in_turn
    def unlabel(self, number, name, by="maintainer"):
        item = self.item(number)
        assert name in item.labels, name
        self.set_labels(item, [each for each in item.labels if each != name], by)

    def set_labels(self, item, names, by):
        """Case matters, and a label that the project lacks is made."""
        for name in sorted({*names} ^ {*item.labels}):
            self.known_labels.setdefault(name, self.gitlab.tick())
            action = "add" if name in names else "remove"
            item.label_events.append(LabelEvent(self.touch(item), by, action, name))
        item.labels = sorted(set(names))

    @_in_turn
    def comment(self, number, text, by="maintainer"):
        return self.add_note(self.item(number), text, by)

    @_in_turn
    def thread(self, number, text, by="maintainer", *, at=None):
        """Start one that can be resolved, on a (path, line) if given. Returns its first note."""
        self.follow_branches()
        pull = self.requests[number]
        if at is None:
            return self.add_note(pull, text, by, kind="DiscussionNote")
        base = pull.versions[-1].base_head
        position = {"base_sha": base, "start_sha": base, "head_sha": pull.head}
        position |= {"position_type": "text", "old_path": at[0], "new_path": at[0]}
        position |= {"old_line": None, "new_line": at[1], "line_range": None}
        return self.add_note(pull, text, by, kind="DiffNote", position=position)

    @_in_turn
    def reply(self, number, first, text, by="maintainer"):
        """A reply to a lone comment makes a thread of it."""
        first.kind = first.kind or "DiscussionNote"
        place = {"thread": first.thread, "kind": first.kind, "position": first.position}
        return self.add_note(self.item(number), text, by, **place)

    @_in_turn
    def resolve(self, number, first, by="maintainer"):
        """With `by=None` it is opened again."""
        pull = self.requests[number]
        for note in pull.notes:
            if note.thread == first.thread:
                note.resolved_by, note.updated = by, self.touch(pull)

    def add_note(self, item, text, by, **fields):
        """None if it held nothing but quick actions."""
        (text, commands), note = markdown.quick_actions(text), None
        if text:
            now = self.touch(item)
            note = Note(now, by, text, now, **{"thread": now, **fields})
            item.notes.append(note)
            self._notify(by, text)
        self._run(item, commands, by)
        return note

    def edit_note(self, item, note, text, by):
        old, (note.text, commands) = note.text, markdown.quick_actions(text)
        note.updated = self.touch(item)
        self._notify(by, note.text, old)
        self._run(item, commands, by)

    def system_note(self, item, by, text):
        now = self.touch(item)
        item.notes.append(Note(now, by, text, now, now, system=True))
        return now

    def _notify(self, by, text, old=""):
        names = markdown.mentions(text) - markdown.mentions(old)
        self.notified += [(by, name) for name in sorted(names)]

    def _run(self, item, commands, by):
        """All are recorded. Those that matter most take effect, whatever the user's role."""
        for name, argument in commands:
            self.quick_actions.append((by, f"/{name} {argument}".strip()))
            if name in ("close", "reopen"):
                self.set_state(item, "closed" if name == "close" else "open", by)
            elif name in ("label", "labels"):
                self.set_labels(item, item.labels + argument.replace("~", "").split(), by)
            elif name == "title":
                self.edit(item, by, title=argument)
            elif isinstance(item, Pull) and item.state == "open":
                if name == "ready":
                    self.edit(item, by, title=DRAFT.sub("", item.title))
                elif name == "approve":
                    self.approve(item.number, by)
                elif name == "merge" and not item.draft:
                    self.merge(item.number, by=by)

    @_in_turn
    def review(self, number, state, text="", by="maintainer", comments=()):
        """Returns its system note's id. Each of `comments` is (path, line, text), and a thread.

        The summary, `text`, is a plain comment.
        """
        self.follow_branches()
        pull, (state, said) = self.requests[number], _REVIEWS[state.lower()]
        for path, line, words in comments:
            self.thread(number, words, by, at=(path, line))
        self.add_note(pull, text, by)
        pull.review_states[by] = state
        now = self.system_note(pull, by, said)
        if state == "approved":
            pull.approvals[by] = now
        elif state == "requested_changes":
            pull.approvals.pop(by, None)
        return now

    def approve(self, number, by="maintainer"):
        return self.review(number, "approved", by=by)

    @_in_turn
    def unapprove(self, number, by="maintainer"):
        pull = self.requests[number]
        del pull.approvals[by]
        pull.review_states[by] = "unapproved"
        self.system_note(pull, by, "unapproved this merge request")

    @_in_turn
    def push(self, branch, files, by="maintainer", *, message=None):
        """Returns the commit. None deletes a file; a new branch starts from the default one."""
        commit = self.commit_files(branch, files, by, message)
        self.follow_branches(by)
        if self.parent:
            self.parent.follow_branches(by)
        return commit

    @_in_turn
    def open_pull(self, files, by="maintainer", fork=False, *, title="A change", base=None):
        """Returns its number."""
        base, branch = base or self.default_branch, f"patch-{len(self.requests) + 1}"
        source = self.gitlab.fork(self, by) if fork else self
        source.git("fetch", "--quiet", self.path, f"refs/heads/{base}:refs/heads/{branch}")
        source.push(branch, files, by)
        return self.add_pull(source, branch, base, title=title, by=by).number

    def add_pull(self, source, branch, base, *, title, by, body="", **fields):
        number, now = len(self.requests) + 1, self.gitlab.tick()
        fields |= {"source": source, "branch": branch, "base": base, "versions": []}
        fields |= {"url": f"{self.url}/-/merge_requests/{number}", "title": title.strip()}
        pull = self.requests[number] = Pull(id=now, updated=now, number=number, by=by, **fields)
        self._add_version(pull, by)
        self._notify(by, title)
        self.describe(pull, body, by)
        return pull

    @_in_turn
    def mark_ready(self, number, by="maintainer"):
        self.follow_branches()
        pull = self.requests[number]
        assert pull.draft, f"!{number} is that already"
        self.edit(pull, by, title=DRAFT.sub("", pull.title))

    @_in_turn
    def convert_to_draft(self, number, by="maintainer"):
        pull = self.requests[number]
        assert not pull.draft, f"!{number} is that already"
        self.edit(pull, by, title=f"Draft: {pull.title}")

    @_in_turn
    def close(self, number, by="maintainer"):
        self.follow_branches()
        self.set_state(self.item(number), "closed", by)

    def set_state(self, item, state, by):
        if item.state != "merged":
            item.state = state
            self.touch(item)

    @_in_turn
    def merge(self, number, how="merge", by="maintainer", *, fast_forward=False):
        """Returns the base branch's new head. A draft has to be marked ready first, and is.

        A squash gets a merge commit too, unless `fast_forward`. "rebase" is the fast-forward
        method: it rebases the branch if it must, and leaves no commit's name on the request.
        """
        assert how in ("merge", "squash", "rebase"), how
        self.follow_branches()
        pull = self.requests[number]
        assert pull.state == "open", f"!{number} is {pull.state}"
        if pull.draft:
            self.mark_ready(number, by)
        onto, fast_forward = self.branches[pull.base], fast_forward or how == "rebase"
        if fast_forward and not self.contains(pull.head, onto):
            self._rebase(pull, onto, by)
        head = pull.head
        if how == "squash":
            start = self.git("merge-base", onto, head)
            head = self.git("commit-tree", "-p", start, "-m", pull.title, f"{head}:", by=by)
            pull.squash, pull.squash_commit = True, head
        if not fast_forward:
            head = pull.merge_commit = self.merged(onto, head, self.merge_message(pull))
        self.git("update-ref", f"refs/heads/{pull.base}", head)
        self._end_as_merged(pull, by)
        if pull.remove_source_branch:
            pull.source.git("update-ref", "-d", f"refs/heads/{pull.branch}")
        self.follow_branches(by)
        return head

    def merged(self, onto, head, message):
        tree = self.git("merge-tree", "--write-tree", onto, head)
        return self.git("commit-tree", "-p", onto, "-p", head, "-m", message, tree, by="gitlab")

    def merge_message(self, pull):
        subject = f"Merge branch '{pull.branch}' into '{pull.base}'"
        return f"{subject}\n\n{pull.title}\n\nSee merge request {self.slug}!{pull.number}"

    def _rebase(self, pull, onto, by):
        with tempfile.TemporaryDirectory() as work:
            git(work, "clone", "--quiet", "--shared", self.path, ".")
            git(work, "rebase", onto, pull.head, by=by)
            git(work, "push", "--quiet", pull.source.path, f"+HEAD:refs/heads/{pull.branch}")
        self.follow_branches(by)

    def _end_as_merged(self, pull, by):
        self.set_state(pull, "merged", by)
        pull.stale_reads = 0
        if pull.base == self.default_branch:
            among = f"{pull.versions[-1].base_head}..{pull.head}"
            messages = self.git("log", "--format=%B", among)
            self._close_issues(f"{pull.title}\n{pull.body or ''}\n{messages}", by)

    def _close_issues(self, text, by):
        if self.settings["autoclose_referenced_issues"]:
            for number in self.issues.keys() & markdown.closed_by(text, self.slug):
                self.set_state(self.issues[number], "closed", by)

    @_in_turn
    def finish_run(self, commit, passed, branch="main", log="", junit=None, name="test", **job):
        """Returns the id of a pipeline that has ended, with a job of that name.

        It is the one that a push left running, if there is one. With `log=None` the job's trace
        cannot be downloaded.
        """
        self.follow_branches()
        running = (x for x in self.pipelines.runs if any(j.state == "running" for j in x.jobs))
        pipeline = next((x for x in running if (x.commit, x.branch) == (commit, branch)), None)
        pipeline = pipeline or self.pipelines.add("push", branch, branch, commit, "maintainer")
        state = "success" if passed else "failed"
        pipeline.jobs = [Job(self.gitlab.tick(), name, state, log, junit, **job)]
        return pipeline.id

    def touch(self, item):
        item.updated = self.gitlab.tick()
        return item.updated

    @_in_turn
    def follow_branches(self, by="maintainer", options=()):
        """A push starts pipelines. A merge request moves with its branch, or ends with it."""
        before, heads = self._followed, self.branches
        self._followed = heads
        moved = {branch: head for branch, head in heads.items() if head != before.get(branch)}
        for branch, head in moved.items():
            self.pipelines.on_branch(branch, head, by, options=options)
            if branch == self.default_branch and branch in before and self.issues:
                self._close_issues(self.git("log", "--format=%B", f"{before[branch]}..{head}"), by)
        for pull in [each for each in self.requests.values() if each.state == "open"]:
            head = (heads if pull.source is self else pull.source.branches).get(pull.branch)
            if not (head and pull.base in heads):
                self.set_state(pull, "closed", by)
            elif head != pull.head:
                self.system_note(pull, by, f"added 1 commit\n\n<ul><li>{head[:8]}</li></ul>")
                self._add_version(pull, by)
                pull.stale_reads = self.lag
            elif pull.base in moved and self.contains(heads[pull.base], head):
                self._end_as_merged(pull, by)

    def _add_version(self, pull, by):
        heads = pull.source.branches[pull.branch], self.branches[pull.base]
        pull.versions.append(Version(self.touch(pull), *heads))
        ref = f"+refs/heads/{pull.branch}:refs/merge-requests/{pull.number}/head"
        self.git("fetch", "--quiet", pull.source.path, ref)
        if pull.source is self:
            self.pipelines.on_pull(pull, by)
