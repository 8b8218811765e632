"""How long to wait at the base for a test that a person says fails, since it may never end."""

from concurrent.futures import Future, wait

from fixwright.domain.profile import Profile
from fixwright_tools.workspace.gate.suite import SuiteRun

QUICK_SUITE_S = 5
TIMES_THE_SUITE = 4
AT_LEAST_S = 3


def limited(profile: Profile, test_s: float) -> Profile:
    """The profile, allowing one test no more than that."""
    limits = profile.limits.model_copy(update={"test_s": min(test_s, profile.limits.test_s)})
    return profile.model_copy(update={"limits": limits})


def for_the_base(profile: Profile, green: Future[SuiteRun]) -> Profile:
    """If the whole run with the fix is soon over, a single test that takes far longer hangs."""
    if not wait([green], QUICK_SUITE_S).done or green.result().cut_short:
        return profile
    return limited(profile, max(AT_LEAST_S, round(TIMES_THE_SUITE * green.result().seconds)))
