import time

import pytest

from fixwright.store.orphans import close_orphans
from tests.store.records import case, work
from tests.support.triggers import trigger_of


@pytest.mark.parametrize(
    ("origin", "lease_s", "is_closed"),
    [
        ("fix", -120, True),
        ("verify", -120, True),
        ("fix", None, True),
        ("fix", 30, False),
        ("submission", -120, False),
    ],
)
def test_only_the_case_of_a_command_that_has_gone_is_closed(store, origin, lease_s, is_closed):
    old = case("abc").model_copy(
        update={"trigger": trigger_of(origin), "opened_at": time.time() - 600}
    )
    store.cases.open_supplied(old, lease_s and ("coordinator", work("abc")))
    store.queue.claim("coordinator", lease_s or 1)

    close_orphans(store)

    ending = store.cases.get("abc").ending
    assert (ending and (ending.outcome, ending.refusal)) == (
        ("failed", "killed") if is_closed else None
    )
