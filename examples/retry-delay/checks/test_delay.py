"""The host's checks. A repair must pass all of them, and may change none."""

import pytest
from backoff.delay import retry_delay_ms


@pytest.mark.parametrize("base_ms", [100, 250, 1000])
@pytest.mark.parametrize(("attempt", "times"), list(enumerate([1, 2, 4, 8, 16, 32])))
def test_the_wait_doubles(attempt, times, base_ms):
    assert retry_delay_ms(attempt, base_ms) == times * base_ms
