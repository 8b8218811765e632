"""`fixwright token`, and the links that `up` and `demo --keep` print."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import time

import httpx
import pytest
from sentry_sdk.utils import Dsn
from typer.testing import CliRunner

from fixwright.admin.operator import operator_node
from fixwright.capabilities.registry import CreateViewerToken
from fixwright.cli.app import app
from fixwright.settings import Settings
from tests.mesh.network import PATIENCE_S
from tests.support.parts import require
from tests.support.viewer import viewer_of


@pytest.fixture
def token(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, ["token", *arguments, "--json", "--home", str(tmp_path)])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return run


def is_kept(home, secret):
    return any(secret.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.slow
def test_a_token_made_with_nothing_running_works_until_it_is_revoked(token, tmp_path):
    made = token("create", "Ada")
    assert (made["role"], made["expires_at"], made["viewer"]) == ("reader", None, None)

    with (
        viewer_of(Settings(home=tmp_path)) as viewer,
        httpx.Client(timeout=120, trust_env=False) as browser,
    ):
        (tmp_path / "registry.url").write_text(viewer.url + "\n")
        second = token("create", "Ada", "--role", "approver", "--days", "2")
        assert browser.get(second["viewer"] + "&then=/memory", follow_redirects=True).is_success

        assert [each["id"] for each in token("revoke", made["id"])["revoked"]] == [made["id"]]
        assert [each["id"] for each in token("list")["tokens"]] == [second["id"]]
        assert [each["id"] for each in token("revoke", "Ada")["revoked"]] == [second["id"]]
        assert browser.get(f"{viewer.url}/memory").status_code == 401

    assert [each["state"] for each in token("list", "--all")["tokens"]] == ["revoked"] * 2
    assert not is_kept(tmp_path, second["token"].rpartition("_")[2])


def test_an_observer_gets_a_dsn_that_does_not_give_its_token_away(token, tmp_path, monkeypatch):
    assert token("create", "shop", "--role", "observer")["dsn"] is None

    (tmp_path / "registry.url").write_text("http://127.0.0.1:8421\n")
    assert Dsn(token("create", "shop", "--role", "observer")["dsn"]).netloc == "127.0.0.1:8421"

    monkeypatch.setenv("FIXWRIGHT_VIEWER_URL", "https://example.com/fix/")
    made = token("create", "shop", "--role", "observer")
    assert Dsn(made["dsn"]).to_auth().get_api_url() == "https://example.com/fix/api/1/envelope/"
    assert made["token"].rpartition("_")[2][:8] not in made["dsn"]


def test_a_public_address_is_given_without_the_token(token, monkeypatch):
    monkeypatch.setenv("FIXWRIGHT_VIEWER_URL", "https://fix.example.com/")
    assert token("create", "Ada")["viewer"] == "https://fix.example.com/signin"


@pytest.mark.parametrize(
    "arguments",
    [
        ("create", " "),
        ("create", "Ada\nBob"),
        ("create", "a" * 201),
        ("create", "Ada", "--days", "9999"),
        ("revoke", "nobody"),
    ],
)
def test_bad_input_is_refused(token, arguments):
    assert token(*arguments, status=2)["error"]["code"] == "bad_input"


def test_a_repeated_call_makes_one_token(tmp_path):
    with operator_node(Settings(home=tmp_path)) as operator:
        ask = CreateViewerToken(name="Ada", days=1)
        assert operator.mesh.ask(ask, call_id="1") == operator.mesh.ask(ask, call_id="1")
        assert len(operator.store.viewer_tokens.listed()) == 1


def send_another_order(line, home):
    """As a person would: pasted into a shell that knows nothing of the demo."""
    sent = subprocess.run(["/bin/sh", "-c", line], env={}, cwd="/", capture_output=True, text=True)

    assert "4 x TEA-100 with WELCOME100: stored" in sent.stdout, sent.stderr
    order, deadline = sent.stdout.partition(":")[0].encode(), time.monotonic() + PATIENCE_S
    while not any(order in file.read_bytes() for file in home.glob("fixwright.db*")):
        assert time.monotonic() < deadline, "The order was not collected."
        time.sleep(0.1)


@pytest.mark.slow
@pytest.mark.parametrize("command", [("up", "--port", "0"), ("demo", "retail", "--keep")])
def test_the_printed_link_works_until_the_command_ends(
    token, tmp_path, cache, monkeypatch, command
):
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("FIXWRIGHT_CACHE_DIR", str(cache))
    words = [sys.executable, "-m", "fixwright", *command, "--json", "--home", tmp_path]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            answer = json.loads(run.stdout.readline())
            link = answer["viewer"]
            with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as browser:
                page = browser.get(link + "&then=/registry").text
            if "--keep" in command:
                send_another_order(answer["commands"]["Send another order"], tmp_path)
        finally:
            run.send_signal(signal.SIGTERM)
            said = run.communicate(timeout=PATIENCE_S)[1]

    [made] = token("list", "--all")["tokens"]
    assert (run.returncode, "of 12 components healthy" in page) == (0, True)
    assert (made["role"], made["state"], bool(made["expires_at"])) == ("approver", "revoked", True)
    assert not is_kept(tmp_path, link.rpartition("_")[2])
    if "--keep" in command:
        assert said.index(link) < said.index("draft_pr_opened")
        words = shlex.split(answer["commands"]["Send another order"])
        tokens = [word.partition("=")[2] for word in words if "_TOKEN=" in word]
        assert [is_kept(tmp_path, each) for each in tokens] == [False, False]
