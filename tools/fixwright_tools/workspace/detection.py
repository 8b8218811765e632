"""Tells from the base revision which runner a project's tests need, and in which language."""

from fixwright.domain.errors import Refusal
from fixwright.domain.profile import PROFILE_FILE, Profile
from fixwright.domain.tree import Tree


def detect(base: Tree, profile: Profile) -> str:
    """The runner's name: the profile's, else the one that the base shows."""
    if profile.tests.runner:
        return profile.tests.runner
    if any(path.endswith(".py") for path in base):
        return "pytest"
    raise Refusal("no_runner", f"No test runner was found. Set tests.runner in {PROFILE_FILE}.")


def language_of(base: Tree, profile: Profile) -> str:
    return "python"
