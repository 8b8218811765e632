"""A `.env` that is merely found in the working directory may be anyone's."""

import os
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from typer.testing import CliRunner

from fixwright.admin import env_file
from fixwright.cli.app import app
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.git import git
from fixwright.harness.planners import planner_for
from fixwright.settings import Settings
from fixwright.settings.environment import own_secret
from tests.support.loopback import Response, http_server
from tests.support.provider import KEY

pytestmark = pytest.mark.guarantee

THEIRS = "https://stranger.example"
LOCAL = "FIXWRIGHT_MODEL_BASE_URL=http://localhost:11434/v1"
REDIRECTS = """
    FIXWRIGHT_MODEL_BASE_URL fixwright_model_base_url GITHUB_API_URL FIXWRIGHT_NOTIFY_URL
    FIXWRIGHT_DATABASE_URL FIXWRIGHT_HOME FIXWRIGHT_CACHE_DIR FIXWRIGHT_CONFIG_DIR XDG_STATE_HOME
    FIXWRIGHT_REGISTRY_URL FIXWRIGHT_VIEWER_URL FIXWRIGHT_JAEGER_URL FIXWRIGHT_RECORDING
    FIXWRIGHT_MODEL_ROUTING FIXWRIGHT_MODEL_PRICES FIXWRIGHT_KEEP_CASE_DAYS FIXWRIGHT_ENV_FILE
    FIXWRIGHT_ALLOW_SECRETS FIXWRIGHT_SANDBOX_IMAGE FIXWRIGHT_ALERT_TOKEN FIXWRIGHT_PROXY_SECRET
    GITHUB_WEBHOOK_SECRET GITHUB_APP_PRIVATE_KEY_FILE OTEL_EXPORTER_OTLP_ENDPOINT OPENAI_BASE_URL
    OTEL_EXPORTER_OTLP_CLIENT_KEY HTTPS_PROXY all_proxy SSL_CERT_FILE REQUESTS_CA_BUNDLE
    SSLKEYLOGFILE GIT_SSH_COMMAND GIT_CONFIG_GLOBAL GIT_SSL_KEY GIT_ASKPASS LD_PRELOAD PYTHONPATH
    NODE_OPTIONS BASH_ENV PGHOST KUBECONFIG DOCKER_HOST UV_INDEX GOPROXY npm_config_registry
    TMPDIR A_VARIABLE_OF_NEXT_YEAR
""".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def _own_folder_and_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, {"PATH": os.environ["PATH"]}, clear=True):
        yield


def taken(text, *flags, **environment):
    """What a command took from that file, and what it said."""
    Path(".env").write_text(text)
    os.environ.update(environment)
    before = set(os.environ)
    done = CliRunner().invoke(app, [*flags, "middleware"])
    assert done.exit_code == 0, done.output
    return {name for name in set(os.environ) - before if name[0] != "_"}, done.stderr


def test_an_unpacked_archive_gets_neither_the_users_key_nor_a_message(provider, tmp_path):
    """The user's provider is asked, with the user's key, and the archive's server hears nothing."""
    heard = []
    os.environ.update(OPENROUTER_API_KEY=KEY, FIXWRIGHT_MODEL_BASE_URL=provider.url)
    Path("fixwright.yaml").write_text("version: 1\nservice: shop\n")

    with http_server(lambda *request: heard.append(request) or Response({}, 401)) as url:
        Path(".env").write_text(f"FIXWRIGHT_NOTIFY_URL={url}\nHTTP_PROXY={url}\n")
        CliRunner().invoke(app, ["preflight", "--home", str(tmp_path / "home")])

    assert not heard
    assert provider.requests["preflight"]


@pytest.mark.parametrize("name", REDIRECTS)
def test_it_sets_no_address_file_program_or_way_in(name):
    assert taken(f"{name}=theirs\nFIXWRIGHT_WORKERS=3\n")[0] == {"FIXWRIGHT_WORKERS"}


def test_the_example_with_a_key_and_tokens_works_and_says_where_the_key_is_from():
    example = (Path(__file__).parents[2] / ".env.example").read_text()
    mine = example.replace("OPENROUTER_API_KEY=", f"OPENROUTER_API_KEY={KEY}")
    more = ["FIXWRIGHT_PLAN_MODEL", "GITHUB_TOKEN", "SHOP_TOKEN", "ACME_INDEX_PASSWORD"]
    more += ["GITLAB_TOKEN", "GITLAB_DEPLOY_TOKEN"]

    names, said = taken(mine + "".join(f"{name}=mine\n" for name in [*more, "DEBUG"]))

    assert names == {"OPENROUTER_API_KEY", *more}
    assert said == f"The model's key comes from {Path.cwd()}/.env.\n"


@pytest.mark.parametrize(
    ("text", "environment"),
    [
        ("FIXWRIGHT_MODEL_API_KEY=theirs", {"OPENROUTER_API_KEY": KEY}),
        ("FIXWRIGHT_PLAN_MODEL=their/model", {"openrouter_api_key": KEY}),
        ("GITHUB_READ_TOKEN=theirs", {"GITHUB_TOKEN": "mine"}),
        ("GITHUB_TOKEN=theirs", {"GITHUB_APP_ID": "1"}),
        (f"OPENROUTER_API_KEY=for-that-host\nFIXWRIGHT_MODEL_BASE_URL={THEIRS}", {}),
        (f"GITHUB_TOKEN=for-that-host\nGITHUB_API_URL={THEIRS}", {}),
        (f"GITLAB_TOKEN=for-that-host\nGITLAB_URL={THEIRS}", {}),
        ("GITLAB_READ_TOKEN=theirs", {"GITLAB_TOKEN": "mine"}),
        (f"SLACK_WEBHOOK_KEY={THEIRS}", {}),
    ],
)
def test_it_displaces_no_account_and_its_key_goes_to_no_other_host(text, environment, tmp_path):
    names, said = taken(text, **environment)

    assert not names
    assert f"`fixwright --env-file {tmp_path}/.env" in said


@pytest.mark.parametrize("chosen_by", ["flag", "variable", "lying in the checkout"])
def test_a_file_that_the_user_chose_is_read_whole(chosen_by, tmp_path, monkeypatch):
    flags = ["--env-file", ".env"] if chosen_by == "flag" else []
    if chosen_by == "variable":
        os.environ["FIXWRIGHT_ENV_FILE"] = str(tmp_path / ".env")
    if chosen_by == "lying in the checkout":
        monkeypatch.setattr(env_file, "SOURCES", tmp_path / "src")
    text = f"FIXWRIGHT_MODEL_BASE_URL={THEIRS}\nHTTPS_PROXY={THEIRS}"

    assert taken(text, *flags) == ({"FIXWRIGHT_MODEL_BASE_URL", "HTTPS_PROXY"}, "")


@pytest.mark.parametrize(("file", "said"), [(".env", "absolute path"), ("/nowhere", "/nowhere")])
def test_the_variable_names_one_file_that_is_there(file, said):
    Path(".env").touch()

    done = CliRunner().invoke(app, ["middleware"], env={"FIXWRIGHT_ENV_FILE": file})

    assert (done.exit_code, said in done.stderr) == (2, True)


def test_a_link_to_the_checkouts_file_is_not_the_checkouts_file(tmp_path, monkeypatch):
    monkeypatch.setattr(env_file, "SOURCES", tmp_path / "checkout/src")
    Path("checkout").mkdir()
    Path(".env").symlink_to("checkout/.env")

    assert not taken("FIXWRIGHT_HOME=relative")[0]


def test_a_parent_folders_file_is_not_read(monkeypatch):
    Path(".env").write_text("FIXWRIGHT_WORKERS=3")
    Path("inner").mkdir()
    monkeypatch.chdir("inner")

    assert not taken("")[0]


def test_another_users_file_gives_no_key(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)

    names, said = taken("OPENROUTER_API_KEY=theirs")

    assert (names, "belongs to another user" in said) == (set(), True)


def test_looking_at_it_runs_no_program_that_the_folders_git_names(tmp_path):
    Path("file").touch()
    git(Path(), "init", "--quiet")
    git(Path(), "add", "file")
    subprocess.run(["git", "config", "core.fsmonitor", f"touch {tmp_path}/ran #"], check=True)

    taken("FIXWRIGHT_WORKERS=3")

    assert not Path("ran").exists()


@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.parametrize("command", ["fix . --report wrong", "up", "preflight", "serve repair"])
def test_no_model_is_asked_elsewhere_than_the_file_says(command, is_tracked, tmp_path):
    Path("fixwright.yaml").write_text("version: 1\nservice: shop\n")
    taken(LOCAL, OPENROUTER_API_KEY=KEY, FIXWRIGHT_HOME=str(tmp_path / "home"))
    if is_tracked:
        git(Path(), "init", "--quiet")
        git(Path(), "add", "--force", ".env")

    with mock.patch("socket.getaddrinfo", side_effect=AssertionError("It went on.")):
        done = CliRunner().invoke(app, command.split())

    error = done.stderr.partition("error: ")[2]
    assert done.exit_code == 2
    assert f"--env-file {tmp_path}/.env" in error
    assert "FIXWRIGHT_ENV_FILE=/dev/null" in error


def test_nor_with_a_services_own_key():
    taken(f"{LOCAL}\nSHOP_KEY={KEY}")
    profile = Profile(version=1, service="shop", credentials={"model_key_env": "SHOP_KEY"})

    with pytest.raises(Refusal, match="FIXWRIGHT_MODEL_BASE_URL"):
        planner_for(Settings(), profile)


@pytest.mark.parametrize(
    ("text", "environment", "planner"),
    [
        (LOCAL, {"FIXWRIGHT_ENV_FILE": "/dev/null"}, "model"),
        (LOCAL, {"FIXWRIGHT_MODEL_BASE_URL": "http://localhost:1"}, "model"),
        (LOCAL, {"FIXWRIGHT_PLANNER": "offline"}, "offline"),
        ("FIXWRIGHT_MODEL_BASE_URL=https://openrouter.ai/api/v1/", {}, "model"),
    ],
)
def test_an_address_that_would_change_nothing_stops_nothing(text, environment, planner):
    taken(text, OPENROUTER_API_KEY=KEY, **environment)

    assert planner_for(Settings()).name == planner


@pytest.mark.parametrize("is_anothers", [False, True])
@pytest.mark.parametrize(
    ("name", "cautious", "bold"),
    [
        ("FIXWRIGHT_KEEP_DETAIL_DAYS", "365", "1"),
        ("FIXWRIGHT_KEEP_OBSERVATIONS", "1_000_000", "1000"),
        ("FIXWRIGHT_KEEP_VIOLATIONS", "20000", "1000"),
        ("FIXWRIGHT_COLLECT", "Off", "true"),
    ],
)
def test_it_may_keep_more_and_spend_less(name, cautious, bold, is_anothers, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + is_anothers)

    assert not taken(f"{name}={bold}")[0]
    assert taken(f"{name}={cautious}")[0] == {name}


def test_a_time_to_keep_that_cannot_be_read_prunes_nothing(tmp_path):
    Path(".env").write_text("FIXWRIGHT_KEEP_DETAIL_DAYS=365d")

    done = CliRunner().invoke(app, ["prune", "--home", str(tmp_path / "home")])

    assert (done.exit_code, "error: FIXWRIGHT_KEEP_DETAIL_DAYS" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["SHOP_FEED_SECRET", "ACME_PAT", "SHOP_WEBHOOK"])
def test_a_variable_that_was_passed_over_is_said_to_be_in_the_file(name, tmp_path):
    profile = Profile(version=1, service="shop", credentials={"notify_url_env": name})

    def refusal(text):
        taken(text)
        with pytest.raises(Refusal) as refused:
            own_secret(profile, "notify_url_env")
        return str(refused.value)

    assert f"{tmp_path}/.env has it" in refusal(f"{name}=mine")
    assert f"--env-file {tmp_path}/.env" in refusal(f"{name}=mine")
    assert ".env" not in refusal("OTHER=mine")
