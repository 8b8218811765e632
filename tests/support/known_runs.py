"""Tests that are not of the gate share its runs of each candidate, within one run of pytest.

Hundreds of tests take the same small fix through the whole product. Its suite then runs a dozen
times over in each, with the same results. Replay, the verdict and the receipt are made anew.
"""

import pickle
import uuid

from fixwright.domain.record import digest
from fixwright.domain.tree import tree_id
from fixwright.gate.scheduler import RunScheduler
from fixwright.sandbox.environment import Wrapper

_runs = RunScheduler.runs


def remembered_in(folder):
    """What to put in place of `RunScheduler.runs`. Other processes may share the folder."""

    def runs(trial):
        trees = map(tree_id, (trial.change.base, trial.change.candidate))
        profile, environment = trial.profile, trial.launcher.environment
        while isinstance(environment, Wrapper):
            environment = environment.environment
        settings = profile.tests, profile.limits, profile.root, environment.isolation
        given = *trees, *settings, environment.layout.identity, trial.named
        file = folder / digest(repr(given).encode())
        if not file.exists():
            made = _runs(trial)
            if made.green.cut_short or made.baseline.cut_short:
                return made
            (part := folder / uuid.uuid4().hex).write_bytes(pickle.dumps(made))
            part.replace(file)
        return pickle.loads(file.read_bytes())

    return runs
