"""What is replaced before text is signed or exported, and what is left alone."""

import ipaddress
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.scrubbing import Scrubber

scrub = Scrubber({"/srv/state": "[fixwright-home]"})

PRIVATE = {
    "http://127.0.0.1:8420/feed": "http://[private-address]:8420/feed",
    "no route to 10.1.2.3.": "no route to [private-address].",
    "172.20.0.1-192.168.0.9": "[private-address]-[private-address]",
    "http://[::1]:80/ fd12:3456::9": "http://[[private-address]]:80/ [private-address]",
    "http://retail:8080/orders": "http://[internal-host]:8080/orders",
    "postgresql://app:hunter2@db/shop": "postgresql://[redacted]@[internal-host]/shop",
    "db.prod.internal, localhost:5432": "[internal-host], [internal-host]:5432",
    "orders.shop.svc.cluster.local": "[internal-host]",
    'File "/home/ada/app.py"': 'File "[home]/app.py"',
    "file:///Users/ada.l/x /root/.ssh": "file://[home]/x [home]/.ssh",
    r"C:\Users\ada\app.py": r"[home]\app.py",
    "/srv/state/fixwright.db": "[fixwright-home]/fixwright.db",
    r"ghp_0123456789abcdefghij\nghp_0123456789abcdefghij": r"[redacted]\n[redacted]",
    "-/home/ada\n-db.internal": "-[home]\n-[internal-host]",
    "DB_PASSWORD=hunter22 ?token=abc123xyz&a=1": "DB_PASSWORD=[redacted] ?token=[redacted]&a=1",
    '{"api_key": "correct-horse"}': '{"api_key": "[redacted]"}',
}
ORDINARY = [
    "https://github.com/acme/retail git@github.com:acme/retail",
    "8.8.8.8 and 999.1.1.1 and version 1.10.0.0.1",
    "threading.local() self.internal settings.local.py",
    "items[::1] tests/test_a.py::test_fd12 12:30:45",
    "app/home/views.py /rooted /srv/statement",
    "token = read_token(); token=sha256_of(x); max_tokens=8000000",
]


@pytest.mark.parametrize(("text", "scrubbed"), PRIVATE.items())
def test_private_text_is_replaced(text, scrubbed):
    assert scrub.text(text) == scrubbed


@pytest.mark.parametrize("text", ORDINARY)
def test_code_and_public_addresses_stay(text):
    assert scrub.text(text) == text


@given(st.lists(st.sampled_from([*PRIVATE, *ORDINARY])), st.sampled_from([" ", "\n", "' '"]))
def test_scrubbing_again_changes_nothing_so_a_signed_proof_stays_exportable(parts, between):
    once = scrub.text(between.join(parts))

    assert scrub.text(once) == once


@given(
    st.sampled_from(["10.0.0.0/8", "127.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8"]),
    st.integers(1, 65_535),
    st.sampled_from(["at {}", "({})", "line\n{}\n", "host={},"]),
)
def test_no_private_address_survives_even_in_quoted_json(network, offset, sentence):
    address = str(ipaddress.ip_network(network)[offset])
    text = sentence.format(address)

    assert address not in scrub.text(text)
    assert scrub.text(json.dumps(text)).count(address) == 0


def test_a_document_loses_named_secrets_and_keeps_every_entry():
    document = {"10.0.0.1": 1, "10.0.0.2": 2, "password": "x", "input_tokens": 5, "id": "10.0.0.3"}

    assert scrub.document(document, exact={"id"}) == {
        "[private-address]": 1,
        "[private-address]'": 2,
        "password": "[redacted]",
        "input_tokens": 5,
        "id": "10.0.0.3",
    }
