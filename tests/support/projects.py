"""Tiny projects, and the real sandbox to run them in."""

import shutil
from pathlib import Path
from textwrap import dedent

from fixwright.domain.observation import Observation
from fixwright.domain.profile import Profile
from fixwright.domain.tree import Entry, patched
from fixwright.languages.environment import open_environment
from tests.support.parts import require


def changed(base, files):
    """`base` with these files. Text is dedented, an `Entry` is taken as it is, None deletes."""
    entries = {
        path: Entry(dedent(text).lstrip("\n").encode()) if isinstance(text, str) else text
        for path, text in files.items()
    }
    return patched(base, entries)


def tree_of(files):
    return changed({}, files)


def profile_of(**settings):
    """Comparing old with new doubles the gate's time, so only its own tests ask for it."""
    limits = {"compare_s": 0, **settings.pop("limits", {})}
    return Profile.model_validate({"version": 1, "service": "shop", "limits": limits, **settings})


def environment_for(base, profile, cache, sandbox="bubblewrap"):
    require(sandbox == "none" or shutil.which("bwrap"), "bubblewrap")
    return open_environment(base, profile, cache=cache, sandbox=sandbox)


def observed(name, request, result):
    return Observation(
        id=name,
        at="2026-01-01T00:00:00Z",
        revision="r1",
        operation="order",
        request=request,
        result=result,
    )


def files_in(folder):
    """Every file's bytes, those of `.git` too."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
