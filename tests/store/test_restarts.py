"""A service that starts its ids or its feed again loses no observation, and counts none twice."""

import json
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from sqlalchemy import update

from fixwright.capabilities.evidence import Sample
from fixwright.cli.cases import list_cases
from fixwright.cli.terminal import Terminal
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.ingest import store_observed
from fixwright.intake import feed
from fixwright.intake.posted import read_posted
from fixwright.intake.protocol import Observed
from fixwright.settings import Settings
from fixwright.store.tables import observations, services
from fixwright_agents.coordinator.polling import run_poll
from fixwright_tools.evidence.service import read_feed
from tests.store.records import case, work
from tests.support.loopback import Response, http_server

MONDAY, TUESDAY = "2026-01-05T09:00:00Z", "2026-01-06T09:00:00Z"


def orders(count, at=MONDAY, **result):
    fields = {"at": at, "revision": "r1", "operation": "order", "result": {"total": 0, **result}}
    return [{"id": n, "request": {"n": n, "password": "hunter2"}, **fields} for n in range(count)]


class Shop:
    """A real feed over HTTP. `past_the_end` is how it answers a cursor that it never gave."""

    def __init__(self, store):
        self.store, self.orders, self.sent = store, [], 0
        self.first, self.past_the_end, self.refused = 0, "echo", {}

    def answer(self, method, path, headers, body):
        query = {name: int(values[0]) for name, values in parse_qs(urlsplit(path).query).items()}
        after = max(query.get("after", 0), self.first)
        if status := self.refused.get(query.get("after")):
            return Response({}, status)
        if after > len(self.orders) and self.past_the_end != "echo":
            if isinstance(self.past_the_end, int):
                return Response({}, self.past_the_end)
            after = {"end": len(self.orders), "start": 0}[self.past_the_end]
        page = self.orders[after:][: query["limit"]]
        self.sent += len(page)
        return Response({"observations": page, "next": after + len(page)})

    def poll(self, times=1):
        mesh = SimpleNamespace(ask=lambda ask, scope: read_feed(self.profile, ask.after, ask.limit))
        node = SimpleNamespace(store=self.store, mesh=mesh, settings=SimpleNamespace(collect=True))
        for _ in range(times):
            try:
                run_poll(node, self.profile, feed)
            except Refusal as refusal:
                self.store.observations.report_problem("shop", str(refusal))

    def post(self, sent):
        body = json.dumps(sent).encode()
        posted = store_observed(self.store, self.profile, Observed(read_posted(body, self.profile)))
        return posted.new, posted.repeated

    @property
    def counts(self):
        return {each.name: each.total for each in self.store.observations.tallies("shop")}

    @property
    def stored(self):
        return self.store.observations.newest("shop", 1_000)


@pytest.fixture
def shop(store, monkeypatch):
    monkeypatch.setattr(feed, "PAGE", 8)
    monkeypatch.setattr(feed, "READING_S", 600)  # one poll reads it all, however slow the machine
    shop = Shop(store)
    with http_server(shop.answer) as url:
        rules = [{"name": "paid", "holds": "has(result.status) || result.total > 0"}]
        shop.profile = Profile(version=1, service="shop", rules=rules, evidence={"feed": url})
        yield shop


@pytest.mark.parametrize("again", [orders(3, TUESDAY), orders(3, total=-1)])
@pytest.mark.parametrize("is_erased", [False, True])
def test_ids_that_start_again_are_stored_and_repeats_are_not(shop, again, is_erased):
    shop.post(orders(3))
    if is_erased:
        shop.store.erasure.erase("shop", {"0", "1", "2"})

    assert shop.post(again + again) == (3, 3)
    assert shop.post(orders(3) + again) == (0, 6)
    assert shop.counts == {"violating": 6}
    assert len(shop.stored) == (3 if is_erased else 6)


def test_each_id_means_one_observation(shop):
    assert shop.post([orders(1, total=-n)[0] for n in range(4)] * 2) == (4, 4)

    found = [shop.store.observations.get("shop", [each.id]) for each in shop.stored]
    assert [each.result["total"] for [each] in found] == [0, -1, -2, -3]
    assert shop.stored[0].id == "0"


def test_crashes_whose_ids_start_again_are_counted_and_stored(shop):
    shop.post(orders(2, status=500))

    assert shop.post(orders(2, status=500) + orders(2, TUESDAY, status=500)) == (2, 2)
    assert (shop.counts, len(shop.stored)) == ({"crashed": 4}, 4)


def test_a_repeat_is_known_after_the_first_with_its_id_has_expired(shop):
    shop.post(orders(2))
    between = time.time()
    shop.post(orders(2, TUESDAY))
    shop.store.erasure.expire("shop", between)

    assert shop.post(orders(2, TUESDAY)) == (0, 2)


def test_no_newcomer_takes_an_id_that_a_case_has_in_its_sample(shop):
    shop.post([*orders(2, total=5), orders(3)[2]])
    [backlog] = shop.store.cases.backlogs("shop")
    shop.store.cases.open(backlog, case("c"), "coordinator", work("c"))
    shop.store.records("c").sample.set_once(Sample(suspects=["2"], healthy=["0"], through="2"))
    shop.store.erasure.expire("shop", time.time())

    assert shop.post(orders(1, TUESDAY)) == (1, 0)
    assert shop.store.observations.get("shop", ["0"]) == []


def test_erasing_an_id_erases_all_that_came_with_it_and_a_longer_id_only_its_own(shop):
    shop.post(orders(2) + orders(2, TUESDAY))
    later = shop.stored[-1].id

    assert shop.store.erasure.erase("shop", {"0", later}) >= {"0", later}
    assert [each.id for each in shop.stored] == ["1"]


@pytest.mark.parametrize("is_erased", [False, True])
def test_what_an_older_release_stored_is_not_taken_in_again(shop, is_erased):
    shop.post(orders(1))
    shop.store.database.change(update(observations).values(mark=None))
    if is_erased:
        shop.store.erasure.erase("shop", {"0"})

    assert shop.post(orders(1) + orders(1, str(time.time() + 1))) == (1, 1)


@pytest.mark.parametrize(
    ("past_the_end", "count"),
    [("end", 12), ("start", 12), ("echo", 12), ("echo", 20), ("echo", 35), (410, 12), (500, 12)],
)
def test_a_feed_that_was_reset_is_read_again_from_its_start_once(shop, past_the_end, count):
    shop.orders, shop.past_the_end = orders(20), past_the_end
    shop.poll()
    shop.orders = orders(count, TUESDAY)
    shop.poll(3)
    shop.sent = 0
    shop.poll(4)

    assert shop.counts == {"violating": 20 + count, "reread": 1}
    assert (shop.sent, shop.store.observations.feed("shop").problem) == (4, None)


def test_a_feed_that_is_empty_after_its_reset_is_read_once_it_is_not(shop):
    shop.orders = orders(20)
    shop.poll()
    shop.orders = []
    shop.poll(5)
    shop.orders = orders(2, TUESDAY)
    shop.poll()

    assert shop.counts == {"violating": 22, "reread": 1}


def test_a_feed_that_was_restored_from_a_backup_loses_nothing_newer(shop):
    shop.orders = orders(20)
    shop.poll()
    shop.orders[19:] = orders(23, TUESDAY)[19:]
    shop.poll()

    assert shop.counts == {"violating": 24, "reread": 1}


def test_a_cursor_from_an_older_release_that_goes_backwards_is_noticed(shop):
    shop.orders, shop.past_the_end = orders(20), "end"
    shop.poll()
    shop.store.database.change(update(services).values(bookmark=None))
    shop.orders = orders(5, TUESDAY)
    shop.poll()

    assert shop.counts == {"violating": 25, "reread": 1}


@pytest.mark.parametrize(
    ("feeds", "counts"),
    [
        ([orders(20), orders(20), orders(30)], {"violating": 30}),
        ([orders(20), orders(12, total=-1)], {"violating": 32, "reread": 1}),
        ([orders(12, TUESDAY)], {"violating": 32, "reread": 1}),
        ([orders(35, TUESDAY)], {"violating": 55, "reread": 1}),
        ([[], orders(12, TUESDAY)], {"violating": 32, "reread": 1}),
    ],
)
def test_a_cursor_from_an_older_release_is_kept_until_the_feed_is_reset(shop, feeds, counts):
    shop.orders = orders(20)
    shop.poll()
    shop.store.database.change(update(services).values(bookmark=None))
    for shop.orders in feeds:
        shop.poll(2)

    assert shop.counts == counts


def test_a_reset_is_noticed_though_the_first_record_is_malformed(shop):
    shop.orders = orders(20)
    shop.poll()
    shop.orders = [{}, *orders(5, TUESDAY)]
    shop.poll(2)

    assert shop.counts == {"violating": 25, "invalid": 1, "reread": 1}


@pytest.mark.parametrize("is_erased", [False, True])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "change",
    [
        {"replay": {"app": "shop:app"}},
        {"rules": [{"name": "signed", "holds": "request.token != '' && result.total > 0"}]},
    ],
)
def test_a_profile_that_keeps_other_credentials_counts_nothing_again(shop, change, step, is_erased):
    plain = shop.profile.model_dump(exclude_defaults=True) | {"version": 1}
    before, after = [shop.profile, Profile(**plain | change)][::step]
    asked = {"token": "t0ken-of-a-user", "pin": 4821, "password": "hunter2-hunter2"}
    sent = [*orders(2, said="t0ken-of-a-user"), *orders(2, TUESDAY, status=500)]
    shop.profile, shop.orders = before, [each | {"request": asked} for each in sent]
    shop.poll()
    counts = shop.counts
    if is_erased:
        shop.store.erasure.erase("shop", {"0", "1"})
    shop.profile = after
    shop.poll()

    assert shop.post(shop.orders) == (0, 4)
    assert shop.counts == counts


def test_cases_says_that_a_feed_was_read_again(shop, address, tmp_path, capsys):
    for shop.orders in orders(3), orders(2, TUESDAY):
        shop.poll()

    list_cases(Settings(home=tmp_path, database_url=address), Terminal(as_json=False), None, None)

    said = capsys.readouterr().out
    assert "the feed was read again from its start 1 time, last at " in said
    assert "as it no longer holds what was last read from it" in said


def test_a_feed_that_forgets_what_was_read_is_not_read_again(shop):
    for count in (5, 9, 9, 30):
        shop.first, shop.orders = len(shop.orders), orders(count)
        shop.poll()

    assert shop.counts == {"violating": 30}


@pytest.mark.parametrize(("status", "rereads"), [(400, {"reread": 1}), (500, {})])
def test_a_feed_that_fails_at_one_place_is_not_read_without_end(shop, status, rereads):
    shop.orders, shop.refused = orders(20), {16: status}
    shop.poll(8)

    assert shop.counts == {"violating": 16, **rereads}
    assert f"HTTP {status}" in shop.store.observations.feed("shop").problem


def test_a_full_page_with_no_cursor_does_not_look_healthy(shop):
    with http_server(lambda *_: Response({"observations": orders(8)})) as url:
        shop.profile = Profile(version=1, service="shop", evidence={"feed": url})
        shop.poll(2)

    assert shop.counts == {"uncovered": 8}
    assert shop.store.observations.feed("shop").problem == feed.STUCK


def test_a_feed_that_never_answers_alike_is_not_read_without_end(shop):
    for number in range(9):
        shop.orders = orders(2, asked=number)
        shop.poll()

    assert shop.counts["reread"] == 3
    assert "cannot be noticed" in shop.store.observations.feed("shop").problem
