"""Input that is within a limit's letter, or that misstates its size, under the same cap."""

import json
import socket
from itertools import chain
from urllib.parse import urlsplit

import pytest

from fixwright.domain.errors import Refusal
from tests.limits import doors
from tests.limits.capped import FLOOD, MIB
from tests.limits.observations import (
    gzipped,
    in_a_csv_cell,
    of_bytes,
    read_feed,
    repeated,
    sound,
)
from tests.support.loopback import Response

DEEP = b"[" * 1_000_000 + b"]" * 1_000_000
every_door = pytest.mark.parametrize("path", doors.DOORS)


def refusal(answer):
    return answer.status_code, answer.json()["message"]


@pytest.fixture(scope="module")
def bomb():
    """A flood in under 3 MiB, since a gzip file may be several one after another."""
    return gzipped([b" " * MIB]) * (FLOOD // MIB)


@every_door
def test_a_compressed_body_is_never_inflated(rig, path, bomb):
    rig.serve()

    answer = doors.send(rig, path, bomb, headers={"Content-Encoding": "gzip"})

    assert refusal(answer) == (415, "Send the body as it is, with no Content-Encoding.")


@pytest.mark.parametrize(
    ("path", "said"),
    [
        (doors.CAPABILITY, "recursion limit"),
        ("/observations", "limits.observation_"),
        ("/submissions", "nested too deeply"),
        ("/webhooks/alertmanager", "nested too deeply"),
        ("/webhooks/github", "nested too deeply"),
    ],
)
def test_a_body_of_a_million_levels_is_refused(rig, path, said):
    rig.serve()

    status, message = refusal(doors.send(rig, path, b'{"which":' + DEEP + b"}"))

    assert (status, said in message) == (422, True), message


def exchange(rig, stated, body):
    """What the registry first answers to a request whose Content-Length is `stated`."""
    token, url = rig.tokens["webhooks"], urlsplit(rig.urls["registry"])
    head = "POST /webhooks/alertmanager HTTP/1.1\r\nHost: registry\r\nConnection: close\r\n"
    head += f"Authorization: Bearer {token}\r\nContent-Length: {stated}\r\n\r\n"
    with socket.create_connection((url.hostname, url.port), timeout=120) as connection:
        connection.sendall(head.encode() + body)
        return connection.makefile("rb").read().decode()


def test_a_stated_length_past_the_limit_is_refused_before_any_of_the_body_comes(rig):
    assert "FIXWRIGHT_REQUEST_BYTES (8,388,608)" in exchange(rig, 10**15, b"")


def test_a_body_longer_than_it_is_stated_to_be_is_not_read_past_that(rig):
    assert "The body is not JSON" in exchange(rig, 5, b'{"alerts": []}')


def test_the_viewer_names_its_own_smaller_limit(rig):
    at, past = (
        rig.post("/api/collection/garage/resume", b"{}".ljust(size)) for size in (65_536, 65_537)
    )

    assert at.status_code == 200
    assert refusal(past) == (413, "The request is over the viewer's limit in bytes (65,536).")


def many(item, opening, closing, size=8 * MIB):
    return opening + b",".join([item] * ((size - 200) // (len(item) + 1))) + closing


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/submissions", lambda: many(b"{}", b'{"changes":[', b"]}"), 422),
        ("/webhooks/alertmanager", lambda: many(b"0", b'{"alerts":[', b"]}"), 202),
        ("/observations", lambda: many(b"{}", b"[", b"]", MIB), 422),
        (doors.CAPABILITY, lambda: json.dumps(dict.fromkeys(range(500_000), 0)).encode(), 422),
    ],
)
def test_a_body_that_is_all_faults_gets_a_short_answer(rig, path, body, status):
    rig.serve()

    answer = doors.send(rig, path, body())

    assert (answer.status_code, len(answer.content) < 20_000) == (status, True)


@pytest.mark.slow
def test_a_flood_in_one_cell_of_a_csv_file_loses_no_other_row(rig):
    assert "limits.observation_bytes" in in_a_csv_cell(rig, repeated(b"x", FLOOD))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opening", "then", "said"),
    [
        (b'{"observations":["', b"x", "limits.observation_bytes"),
        (b'{"observations":[', sound()[0] + b",", "when its `limit` was"),
        (b"", b" ", "when its `limit` was"),
    ],
    ids=["one observation", "observations", "white space"],
)
def test_a_page_that_never_ends_is_given_up(rig, opening, then, said):
    with pytest.raises(Refusal, match=said):
        read_feed(rig, lambda _: Response(chain([opening], repeated(then, FLOOD // len(then)))))


@pytest.mark.slow
def test_a_page_that_is_compressed_twice_is_inflated_a_piece_at_a_time(rig, bomb):
    with pytest.raises(Refusal, match="sent more than"):
        read_feed(rig, lambda _: Response(gzipped([bomb]), 200, {"Content-Encoding": "gzip, gzip"}))


@pytest.mark.slow
def test_a_feed_of_the_largest_observations_is_read_in_smaller_pages(rig):
    def page(limit):
        items = (chain([b","] * bool(n), of_bytes(256 * 1024)) for n in range(limit))
        return Response(chain([b'{"observations":['], *items, [b'],"next":%d}' % limit]))

    read = read_feed(rig, page)

    assert (len(read.observations), read.invalid) == (int(read.next), [])
    assert 1 < len(read.observations) < 500
