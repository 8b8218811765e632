"""Tests that are not of the gate share its runs of each candidate, within one run of pytest.

Hundreds of tests take the same small fix through the whole product. Its suite then runs a dozen
times over in each, with the same results. Replay, the verdict and the receipt are made anew.
"""

import pickle
import uuid

from fixwright.domain.record import digest
from fixwright.domain.tree import tree_id
from fixwright.gate.behaviour import Examination
from fixwright.gate.scheduler import RunScheduler
from fixwright.mesh.signing import SigningKey
from fixwright.sandbox.environment import Wrapper

_runs, _examination, _secret = RunScheduler.runs, Examination.run, SigningKey.secret


def remembered_in(folder):
    """What to put in place of each of those two methods. Other processes may share the folder."""

    def runs(trial):
        given = trial.profile.tests, trial.profile.limits, trial.profile.root, trial.named
        return _once(folder, trial.launcher, given, lambda: _runs(trial), _is_whole)

    def examination(trial):
        given = trial.limit_s, trial.runs.fail_to_pass(), bool(trial.mutants_of)
        return _once(folder, trial.launcher, given, lambda: _examination(trial), bool)

    return [(RunScheduler, "runs", runs), (Examination, "run", examination)]


def shared_secret(key, purpose):
    """A test that the search writes has stand-ins, which would differ in every home."""
    return digest(b"every home's").encode() if purpose == "stand-ins" else _secret(key, purpose)


def _is_whole(runs):
    return not (runs.green.cut_short or runs.baseline.cut_short)


def _once(folder, launcher, given, make, may_keep):
    trees = [tree_id(launcher.change.base), tree_id(launcher.change.candidate)]
    environment = launcher.environment
    while isinstance(environment, Wrapper):
        environment = environment.environment
    key = trees, given, environment.isolation, environment.layout.identity
    file = folder / digest(repr(key).encode())
    if not file.exists():
        if not may_keep(made := make()):
            return made
        (part := folder / uuid.uuid4().hex).write_bytes(pickle.dumps(made))
        part.replace(file)
    return pickle.loads(file.read_bytes())
