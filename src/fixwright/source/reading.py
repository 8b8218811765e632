"""What an agent is shown of the source. Each answer is bounded, and has no private key in it."""

import re
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from itertools import islice

from fixwright.capabilities.source import Comparison, Excerpts, FileText, Listing, StartingPoints
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.redaction import private_key_lines, redact, without_lines
from fixwright.domain.service_view import ServiceView
from fixwright.domain.text import excerpt
from fixwright.domain.tree import lines_of, tree_id
from fixwright.git import Mirror
from fixwright.source.checkout import Checkout
from fixwright.source.definitions import code_files, find_definitions, references
from fixwright.source.leads import Leads

LINES_READ = 400
LINES_LISTED = 150
LINE_CHARACTERS = 240
COMMITS_LISTED = 20
DEFINITIONS_READ = 3
FILES_AT_HAND = 2
EMPTY_TREE = tree_id({})
DIFF_CHARACTERS = 16_000
MIN_DIFF_PER_FILE = 800


def list_files(checkout: Checkout, under: str) -> Listing:
    """Where there are too many, the service's own code nearest the top is listed."""
    prefix, tree = _prefix(under), checkout.tree
    paths = [path for path in tree if path.startswith(prefix)]
    code = code_files(tree, prefix)
    paths.sort(key=lambda path: (path.startswith("../"), path not in code, path.count("/")))
    rows = [f"{path} {len(tree[path].data.splitlines())}" for path in sorted(paths[:LINES_LISTED])]
    return Listing(text=listing(rows).text, omitted=len(paths) - len(rows))


def read_lines(checkout: Checkout, path: str, start: int, end: int | None) -> FileText:
    whole = checkout.text(path)
    lines = lines_of(whole)
    end = min(end or len(lines), len(lines), start + LINES_READ - 1)
    text = without_lines("".join(lines[start - 1 : end]), private_key_lines(whole))
    return FileText(path=path, lines=f"{start}-{end} of {len(lines)}", text=text)


def read_definition(checkout: Checkout, name: str, under: str) -> Excerpts:
    found = list(find_definitions(code_files(checkout.tree, _prefix(under)), [name]))
    if not found:
        raise Refusal("not_found", f"No definition of {name} was seen. Try search_code.")
    first = found[:DEFINITIONS_READ]
    read = [read_lines(checkout, path, each.start, each.end) for path, each in first]
    return Excerpts(found=read, omitted=len(found) - len(read))


def search(checkout: Checkout, pattern: str, under: str, context: int) -> Listing:
    checkout.require_within(under)
    query = pattern.replace("\0", ""), under, min(context, LINES_LISTED)
    rows = checkout.mirror.search(checkout.revisions.base, checkout.view, *query)
    return listing(list(rows), _key_lines(checkout))


def find_references(checkout: Checkout, name: str, under: str) -> Listing:
    rows = references(code_files(checkout.tree, _prefix(under)), name)
    return listing(list(rows), _key_lines(checkout))


def find_leads(checkout: Checkout, text: str) -> StartingPoints:
    leads = Leads(checkout.tree, text)
    return StartingPoints(
        files=listing(list(leads.listing())).text,
        names=listing(list(leads.names())).text,
        sources=[read_lines(checkout, path, each.start, each.end) for path, each in leads.best],
        tests=[read_lines(checkout, *place) for place in leads.nearest_test()],
        likeliest=leads.files[:FILES_AT_HAND],
    )


def history(checkout: Checkout, path: str, revision: str | None) -> Listing:
    """The last commits that touched `path`, or the diff of one of the base's commits."""
    checkout.require_within(path)
    mirror, base = checkout.mirror, checkout.revisions.base
    if revision is None:
        text = "\n".join(islice(mirror.history(base, checkout.view, path), COMMITS_LISTED))
    elif (commit := mirror.commit_of(revision)) and mirror.contains(base, commit):
        before = mirror.commit_of(f"{commit}^") or EMPTY_TREE
        diff = mirror.diff(before, commit, checkout.view, path)
        text = diff and mirror.run("show", "--no-patch", "--format=%h %as %B", commit) + diff
    else:  # the same answer for a later commit as for none, so that its existence stays unknown
        raise Refusal("not_found", f"The base's history has no commit {revision}.")
    return listing([line.rstrip("\r\n") for line in lines_of(text)], _key_lines(checkout))


def listing(rows: Sequence[str], key_lines: AbstractSet[str] = frozenset()) -> Listing:
    shown = []
    for row in rows[:LINES_LISTED]:
        row = redact(without_lines(row, key_lines))  # first, since half a token has no shape
        shown.append(row if len(row) <= LINE_CHARACTERS else row[:LINE_CHARACTERS] + "…")
    text = "\n".join(shown).encode(errors="replace").decode()
    return Listing(text=text, omitted=len(rows) - len(shown))


def _key_lines(checkout: Checkout) -> set[str]:
    texts = (entry.text or "" for entry in checkout.tree.values() if b"PRIVATE KEY" in entry.data)
    return {line for text in texts for line in private_key_lines(text)}


def _prefix(under: str) -> str:
    folder = under.removeprefix("./").strip("/")
    return "" if folder in ("", ".") else f"{folder}/"


def compare(mirror: Mirror, profile: Profile, before: str, after: str) -> Comparison:
    """The diff between two deployed revisions. Neither may be a branch, which will have moved."""

    def commit(name: str) -> str:
        return mirror.commit_reported(name, profile.revisions, branches=False)

    try:
        old, new = commit(before), commit(after)
    except Refusal:
        mirror.fetch()
        old, new = commit(before), commit(after)

    whole = redact(mirror.diff(old, new, ServiceView.of(profile)))
    diff = _bounded(whole)
    return Comparison(before=old, after=new, diff=diff, shortened=diff != whole)


def _bounded(diff: str) -> str:
    """The longest files are cut first, so that a lock file cannot crowd out a one-line change."""
    files = re.split(r"(?m)^(?=diff --git )", diff)
    left = share = DIFF_CHARACTERS
    for done, size in enumerate(sorted(map(len, files))):
        share = left // (len(files) - done)
        if size > share:
            break
        left -= size
    kept = "".join(excerpt(file, max(share, MIN_DIFF_PER_FILE)) for file in files)
    return excerpt(kept, DIFF_CHARACTERS * 5 // 4)  # with room for the marks
