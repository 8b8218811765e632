import json

import pytest

from fixwright.adapters.chat_webhook import webhook_check
from fixwright.adapters.profile_file import load_profile
from tests.support.chat import KEY, channel, links


@pytest.fixture
def slack(monkeypatch):
    with channel() as double:
        monkeypatch.setenv("FIXWRIGHT_NOTIFY_URL", double.url)
        yield double


def test_a_trial_message_arrives_with_the_viewers_link(fixwright, slack, monkeypatch):
    monkeypatch.setenv("FIXWRIGHT_VIEWER_URL", "https://fix.example.com")

    answer = fixwright(0, "notify", "test")

    assert (answer["sent"], KEY in answer["detail"]) == (True, False)
    assert list(map(links, slack.messages)) == [["https://fix.example.com/cases"]]


def test_a_trial_for_a_service_goes_to_its_own_webhook(fixwright, garage, slack, monkeypatch):
    garage.write_profile(credentials={"notify_url_env": "OWN"})
    monkeypatch.setenv("OWN", f"{slack.url}x")

    answer = fixwright(1, "notify", "test", "--profile", garage.profile)

    assert answer["detail"] == "OWN (127.0.0.1) answered HTTP 404: no_service"


@pytest.mark.parametrize(
    "address",
    ["", f"127.0.0.1/{KEY}", f"http://[/{KEY}", "http://", "http://127.0.0.1:99999/", "http://./"],
)
def test_a_missing_or_malformed_address_is_named_and_not_shown(fixwright, monkeypatch, address):
    monkeypatch.setenv("FIXWRIGHT_NOTIFY_URL", address)

    said = json.dumps(fixwright(2, "notify", "test"))

    assert ("FIXWRIGHT_NOTIFY_URL" in said, KEY in said) == (True, False)


def test_preflight_says_where_messages_go_and_sends_none(garage, slack, monkeypatch):
    def checked(**flags):
        found = webhook_check(garage.settings(**flags), load_profile(garage.profile))
        return f"{found.status}: {found.detail}"

    assert checked().startswith("ok: They go to FIXWRIGHT_NOTIFY_URL (127.0.0.1).")
    assert checked(keys_dir=garage.folder).startswith("warning: ")
    monkeypatch.delenv("FIXWRIGHT_NOTIFY_URL")
    assert checked().startswith("ok: Off")
    garage.write_profile(credentials={"notify_url_env": "OWN"})
    assert (checked().startswith("failed: OWN is not set"), slack.tries) == (True, 0)
