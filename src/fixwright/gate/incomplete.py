"""Judges a checkout that lacks a submodule or an LFS file. The verdict is most often inconclusive.

A test that lacks its data may fail, skip, pass for want of cases, or never be collected. So the
suite is run without it only if nothing suggests that it is used, and believed only if whole.
"""

import posixpath
import re
from collections.abc import Sequence

from fixwright.domain.errors import Refusal
from fixwright.domain.gate import GateReport, Note
from fixwright.domain.links import Missing, pointer_in
from fixwright.domain.text import counted
from fixwright.domain.tree import Tree
from fixwright.languages.text_files import is_prose

CODE = "checkout_incomplete"
NAMED = 3

_IN_DOCS = re.compile(r"(?i)(^|/)(docs?|documentation|website)/")
_OF_TESTS = re.compile(
    r"(?i)(?<![a-z])((doc|unit|py)?test(ing|data|case|file|suite)?|spec|fixture|golden|snapshot)s?"
    r"(?![a-z])"
)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NOT_RUN = re.compile(
    r"(^|/)(\.(git\w+|lfsconfig|readthedocs\.ya?ml)|mkdocs\.ya?ml)(/|$)|MANIFEST\.in$"
)


def may_be_used(missing: Missing, tree: Tree) -> bool:
    """Whether anything but the docs could reach it."""
    in_docs = _IN_DOCS.search(missing.path)
    if _OF_TESTS.search(_CAMEL_CASE_BOUNDARY.sub(" ", missing.path)) or (
        missing.is_submodule and not in_docs
    ):
        return True  # the runner may collect tests from it, though nothing names it
    mentions = list(map(re.compile, _mentions(missing.path)))
    return any(
        mention.search(text)
        for path, entry in tree.items()
        if not (is_prose(path) or _IN_DOCS.search(path) or _NOT_RUN.search(path))
        if (text := entry.text) and not pointer_in(entry)
        for mention in mentions
    )


def _mentions(path: str) -> list[str]:
    """Patterns of the ways that code may name it. The bare name of a docs folder is not one."""
    *folders, name = path.split("/")
    stem, suffix = posixpath.splitext(name)
    ending = rf"{re.escape(suffix)}\b" if suffix else _word(stem)
    if not (in_docs := _IN_DOCS.search(path)):
        return [*map(_word, [*folders, stem]), ending]

    inner = list(map(_word, folders[folders.index(in_docs[2]) :]))
    joined = (r"[\s'\",/]+".join(inner[:depth]) for depth in range(2, len(inner) + 1))
    whole_folders = [rf"{each}(?!/[\w.-]+[/'\"\s])" for each in joined]
    globs = [rf"{folder}.{{0,200}}\*[\w-]*{ending}" for folder in inner]
    return [_word(stem), *whole_folders, *globs]


def _word(text: str) -> str:
    """The look behind comes last, so that the search can skip ahead to the text."""
    return rf"{re.escape(text)}(?<![^\W_]{re.escape(text)})(?![^\W_])"


def refusal_for(missing: Sequence[Missing]) -> Refusal:
    more = f" Nor can {counted(len(missing) - NAMED, 'other')}." if missing[NAMED:] else ""
    return Refusal(
        CODE,
        f"{' '.join(map(str, missing[:NAMED]))}{more} In a local checkout, run `git submodule "
        "update --init --recursive` and `git lfs fetch`. List what no test needs under `hide`.",
    )


def judged_without(missing: Sequence[Missing], report: GateReport) -> GateReport:
    """The report of runs that lacked these, none of which seemed to be used."""
    if not (missing and report.runs):
        return report
    runs = {run.name: run for run in report.runs}
    # An LFS file's pointer is in its place, so a test does not find it absent, and skip.
    may_skip = any(each.is_submodule or not _IN_DOCS.search(each.path) for each in missing)
    if runs["green"].failed or (may_skip and (runs["green"].skipped or runs["baseline"].skipped)):
        why = f"Some tests fail or are skipped, perhaps for want of this. {refusal_for(missing)}"
        reasons = [Note(code=CODE, message=why), *report.reasons]
        return report.model_copy(update={"verdict": "inconclusive", "reasons": reasons})
    sentences = [f"{each} No test seems to need it." for each in missing[:NAMED]]
    if missing[NAMED:]:
        sentences.append(f"The same goes for {counted(len(missing) - NAMED, 'other')}.")
    return report.model_copy(update={"left_out": [*report.left_out, *sentences]})
