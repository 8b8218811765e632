"""The test runner that `manage.py test` is given. It extends the project's own."""

from __future__ import annotations

import unittest
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from .common import ORDERS
from .for_unittest import finished, reporting, selected

_ProjectRunner: Any = import_string(ORDERS["runner"] or settings.TEST_RUNNER)


class Reporter(_ProjectRunner):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        """Whatever the project's options say: every test, once, in this process."""
        super().__init__(*arguments, **options)
        self.failfast, self.parallel, self.interactive, self.pdb = False, 0, False, False

    def build_suite(self, test_labels: Any = None, *arguments: Any, **options: Any) -> Any:
        suite = super().build_suite(ORDERS["labels"] or test_labels, *arguments, **options)
        return self.test_suite(selected(suite))

    def get_resultclass(self) -> Any:
        return reporting(super().get_resultclass() or unittest.TextTestResult)

    def run_suite(self, *arguments: Any, **options: Any) -> Any:
        result = super().run_suite(*arguments, **options)
        finished()
        return result
