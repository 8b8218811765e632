"""Records as the API shows them, under GitLab's names for their fields."""

import hashlib

from tests.support.gitlab.records import Pull, Status


def user(gitlab, name):
    one = gitlab.access.user(name)
    return {
        "id": one.id,
        "username": name,
        "name": "fixwright" if one.bot else name.title(),
        "state": one.state,
        "locked": False,
        "avatar_url": None,
        "web_url": f"{gitlab.web}/{name}",
    }


def basic_project(repo):
    """All that is shown without a token."""
    return {
        "id": repo.id,
        "name": repo.name,
        "path": repo.name,
        "path_with_namespace": repo.slug,
        "namespace": {"full_path": repo.owner, "kind": "group"},
        "default_branch": repo.default_branch,
        "empty_repo": not repo.branches,
        "visibility": "private" if repo.private else "public",
        "web_url": repo.url,
        "http_url_to_repo": f"{repo.url}.git",
        "ssh_url_to_repo": f"git@127.0.0.1:{repo.slug}.git",
    }


def project(repo):
    """Only a paid tier has merged results, and a field for them."""
    settings = repo.settings
    paid = {"merge_pipelines_enabled": True} if repo.pipelines.merged_results else {}
    return {
        **basic_project(repo),
        **settings,
        **paid,
        "issues_enabled": settings["issues_access_level"] != "disabled",
        "merge_requests_enabled": settings["merge_requests_access_level"] != "disabled",
        "jobs_enabled": settings["builds_access_level"] != "disabled",
    }


def state(item):
    return "opened" if item.state == "open" else item.state


def _times(repo, created, updated):
    return {"created_at": repo.gitlab.time_of(created), "updated_at": repo.gitlab.time_of(updated)}


def _issuable(repo, item):
    short = f"{'!' if isinstance(item, Pull) else '#'}{item.number}"
    return _times(repo, item.id, item.updated) | {
        "id": item.id,
        "iid": item.number,
        "project_id": repo.id,
        "title": item.title,
        "description": item.body,
        "state": state(item),
        "closed_at": repo.gitlab.time_of(item.updated) if item.state == "closed" else None,
        "labels": list(item.labels),
        "author": user(repo.gitlab, item.by),
        "assignees": [],
        "user_notes_count": sum(not each.system for each in item.notes),
        "discussion_locked": None,
        "references": {"short": short, "relative": short, "full": repo.slug + short},
        "web_url": item.url,
    }


def issue(repo, item):
    kinds = {"type": "ISSUE", "issue_type": "issue"}
    return _issuable(repo, item) | kinds | {"confidential": item.confidential}


def shown_versions(pull):
    """Each look at a merge request that lags brings it nearer to its branch."""
    if not pull.stale_reads:
        return pull.versions
    pull.stale_reads -= 1
    return pull.versions[:-1]


def pull(repo, item):
    """As in a list, which has no pipeline and no `diff_refs`."""
    is_blocked = repo.settings["only_allow_merge_if_all_discussions_are_resolved"] and any(
        each.kind and not each.resolved_by for each in item.notes
    )
    detail = "draft_status" if item.draft else "mergeable"
    return _issuable(repo, item) | {
        "source_branch": item.branch,
        "target_branch": item.base,
        "source_project_id": item.source.id,
        "target_project_id": repo.id,
        "draft": item.draft,
        "work_in_progress": item.draft,
        "sha": shown_versions(item)[-1].head,
        "merge_commit_sha": item.merge_commit,
        "squash_commit_sha": item.squash_commit,
        "merged_at": repo.gitlab.time_of(item.updated) if item.state == "merged" else None,
        "squash": item.squash,
        "force_remove_source_branch": item.remove_source_branch,
        "reviewers": [user(repo.gitlab, name) for name in item.reviewers],
        "detailed_merge_status": detail if item.state == "open" else "not_open",
        "has_conflicts": False,
        "blocking_discussions_resolved": not is_blocked,
    }


def whole_pull(repo, item):
    shown = pull(repo, item)
    base = next(each.base_head for each in reversed(item.versions) if each.head == shown["sha"])
    own = [
        x
        for x in repo.pipelines.of_pull(item)
        if x.ref.endswith("/merge") or x.commit == shown["sha"]
    ]
    return shown | {
        "diff_refs": {"base_sha": base, "start_sha": base, "head_sha": shown["sha"]},
        "head_pipeline": whole_pipeline(repo, own[0]) if own else None,
    }


def note(repo, item, one):
    is_resolvable = bool(one.kind) and isinstance(item, Pull)
    shown = _times(repo, one.id, one.updated) | {
        "id": one.id,
        "type": one.kind,
        "body": one.text,
        "author": user(repo.gitlab, one.by),
        "system": one.system,
        "noteable_id": item.id,
        "noteable_iid": item.number,
        "noteable_type": "MergeRequest" if isinstance(item, Pull) else "Issue",
        "project_id": repo.id,
        "resolvable": is_resolvable,
        "confidential": False,
        "internal": False,
    }
    if is_resolvable:
        shown["resolved"] = bool(one.resolved_by)
        shown["resolved_by"] = one.resolved_by and user(repo.gitlab, one.resolved_by)
        shown["resolved_at"] = one.resolved_by and shown["updated_at"]
    return shown | ({"position": one.position} if one.position else {})


def discussion_id(one):
    return hashlib.sha1(str(one.thread).encode()).hexdigest()


def discussion(repo, item, first):
    notes = [note(repo, item, each) for each in item.notes if each.thread == first.id]
    return {"id": discussion_id(first), "individual_note": not first.kind, "notes": notes}


def label(repo, name):
    """None for one that has been deleted."""
    if name not in repo.known_labels:
        return None
    return {"id": repo.known_labels[name], "name": name, "color": "#6699cc", "description": None}


def pipeline(repo, one):
    last = max(each.id for each in (one, *one.jobs, *one.statuses))
    return _times(repo, one.id, last) | {
        "id": one.id,
        "iid": one.number,
        "project_id": repo.id,
        "sha": one.commit,
        "ref": one.ref,
        "status": one.state,
        "source": one.source,
        "web_url": f"{repo.url}/-/pipelines/{one.id}",
    }


def whole_pipeline(repo, one):
    more = {"tag": False, "yaml_errors": None, "user": user(repo.gitlab, one.by)}
    return pipeline(repo, one) | more


def job(repo, within, one):
    reason = {"failure_reason": one.failure_reason} if one.state == "failed" else {}
    report = {"file_type": "junit", "filename": "junit.xml.gz", "file_format": "gzip"}
    return reason | {
        "id": one.id,
        "name": one.name,
        "stage": "test",
        "status": one.state,
        "ref": within.ref,
        "tag": False,
        "allow_failure": one.allow_failure,
        "created_at": repo.gitlab.time_of(one.id),
        "commit": {"id": within.commit},
        "pipeline": pipeline(repo, within),
        "artifacts": [report] if one.junit else [],
        "web_url": f"{repo.url}/-/jobs/{one.id}",
    }


def status(repo, within, one):
    """A commit's statuses are its pipelines' jobs too."""
    is_posted = isinstance(one, Status)
    return {
        "id": one.id,
        "sha": within.commit,
        "ref": within.ref,
        "status": one.state,
        "name": one.context if is_posted else one.name,
        "description": one.description if is_posted else None,
        "target_url": one.target_url if is_posted else None,
        "allow_failure": one.allow_failure,
        "created_at": repo.gitlab.time_of(one.id),
        "pipeline_id": within.id,
        "author": user(repo.gitlab, one.by if is_posted else within.by),
    }
