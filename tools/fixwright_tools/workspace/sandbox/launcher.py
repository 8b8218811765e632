"""The last step into a job: a script that sets its variables and becomes its command.

Variables are set here, and not by the host, so that none of them (`LD_PRELOAD`, say) reaches
the programs that build the sandbox, and none (an index's password) shows in a process list.
"""

import os
import shlex
from pathlib import Path

from fixwright_tools.workspace.sandbox.job import Job


def write_launcher(job: Job) -> Path:
    exports = (shlex.join(["export", f"{name}={value}"]) for name, value in job.variables.items())
    script = job.folders.tree.with_name("launch")
    script.write_bytes(os.fsencode("\n".join(["umask 022", *exports, 'exec "$@"\n'])))
    script.chmod(0o644)
    return script
