"""The CEL library without its interactive shell, which would cost each process 0.1 s and 8 MiB."""

import sys
from types import ModuleType

sys.modules.setdefault("cel.cli", ModuleType("cel.cli"))

from cel import Context, compile  # noqa: E402

__all__ = ["Context", "compile"]
