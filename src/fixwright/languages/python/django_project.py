"""Reads a Django project's settings module, and whether it uses Django's own test runner."""

import re

from fixwright.domain.tree import Tree
from fixwright.languages.python.own_commands import uses_pytest

STARTS_TESTS = re.compile(r"(manage\.py|django-admin|-m django) +test\b")

_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE["']?\]?\s*[,=]\s*["']?([\w.]+)""")


def settings_module(tree: Tree) -> str | None:
    """The settings module that manage.py chooses."""
    found = _SETTINGS.search(tree["manage.py"].text or "") if "manage.py" in tree else None
    return found[1] if found else None


def runs_own_tests(tree: Tree) -> bool:
    """Whether its tests are for `manage.py test`: none of its files mentions pytest."""
    return settings_module(tree) is not None and not uses_pytest(tree)
