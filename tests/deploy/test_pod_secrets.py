import os
from types import SimpleNamespace

import pytest
import yaml

from deployer import deployment, github, gitlab, reporting
from deployer.services import add_to, choose_planner, profiles_in, read_service
from fixwright.cli.terminal import Terminal
from fixwright.domain.errors import BadInput

ON_GITHUB, ELSEWHERE = "https://github.com/acme/shop", "https://git.example/shop.git"
SELF_MANAGED = "https://code.example:8443"
ON_GITLAB = "git@code.example:acme/web/till.git"
FOR_GITLAB = {"GITLAB_TOKEN": "w", "GITLAB_READ_TOKEN": "r", "GITLAB_WEBHOOK_SECRET": "h"}
OWN = {
    "github_token_env": "W",
    "github_read_token_env": "R",
    "model_key_env": "M",
    "notify_url_env": "N",
}
ENV = {"W": "w", "R": "r", "M": "m", "N": "https://chat.example:8443/hook", "OTHER": "o"}


class Secrets(dict):
    """Where `Cluster` would keep them."""

    def secret(self, name):
        return dict(self.get(name.removeprefix("fixwright-env-"), {}))

    def set_secret(self, name, data):
        self[name.removeprefix("fixwright-env-")] = dict(data)
        return str(sorted(data.items()))

    def names(self):
        return {component: " ".join(sorted(held)) for component, held in self.items() if held}


@pytest.fixture
def cluster():
    return Secrets()


@pytest.fixture
def values():
    return {"planner": "offline", "env": {}, "network": {}}


@pytest.fixture
def add(cluster, values, tmp_path):
    def service_add(name, credentials, repository=ON_GITHUB, **environment):
        profile = {"version": 1, "service": name, "repository": repository}
        (tmp_path / "it.yaml").write_text(yaml.safe_dump(profile | {"credentials": credentials}))
        add_to(values, read_service(tmp_path / "it.yaml", ENV | environment), cluster)

    return service_add


def test_each_pod_gets_only_the_variables_of_its_role(add, cluster, values):
    add("shop", OWN)

    assert cluster.names() == {
        "publication": "R W",
        "source": "R",
        "coordinator": "M N",
        **dict.fromkeys(("repair", "review", "incident"), "M"),
    }
    assert values["restarts"].keys() == cluster.keys()
    assert values["env"] == {"GITHUB_API_URL": "https://api.github.com"}


def test_a_plain_remotes_own_tokens_take_the_place_of_the_installations(add, cluster):
    own = {"git_token_env": "W", "git_read_token_env": "R"}
    add("shop", own, ELSEWHERE, FIXWRIGHT_GIT_TOKEN="everyones")

    assert cluster.names() == {"publication": "W", "source": "R"}


def test_a_variable_is_taken_back_once_no_profile_names_it_for_that_pod(add, cluster):
    add("shop", {"github_token_env": "W", "model_key_env": "M"})
    add("till", {"github_token_env": "OTHER", "model_key_env": "M"})
    assert cluster.names()["source"] == "OTHER W"

    add("shop", {"github_token_env": "W", "github_read_token_env": "R"})

    assert (cluster.names()["source"], cluster.names()["repair"]) == ("OTHER R", "M")


def test_a_name_that_another_service_has_for_another_token_changes_nothing(add, cluster):
    add("shop", {"github_token_env": "W"})
    before = cluster.names()

    with pytest.raises(BadInput, match="shop has another token as W"):
        add("till", OWN, W="another")
    assert cluster.names() == before


@pytest.mark.parametrize(
    ("credentials", "said"),
    [
        ({"github_token_env": "UNSET"}, "UNSET is not set"),
        ({"github_read_token_env": "R"}, "Put GITHUB_TOKEN in .env"),
        (OWN | {"model_key_env": "OPENROUTER_API_KEY"}, "which is the installation's"),
        (OWN | {"notify_url_env": "LOCAL"}, "cannot reach the address in LOCAL"),
    ],
)
def test_credentials_that_cannot_work_are_refused_first(add, cluster, credentials, said):
    with pytest.raises(BadInput, match=said):
        add("shop", credentials, LOCAL="http://localhost/hook")
    assert not cluster


def test_a_later_deployment_keeps_the_services_own_beside_the_installations(add, cluster, values):
    add("shop", OWN)
    given = {"GITHUB_TOKEN": "t", "FIXWRIGHT_NOTIFY_URL": "https://chat.example/all"}

    for environment in (given | {"FIXWRIGHT_METRICS_TOKEN": "s", "SENTRY_WEBHOOK_SECRET": "h"}, {}):
        github.store_credentials(cluster, values, environment, profiles_in(values))
        reporting.store(cluster, values, profiles_in(values), environment)

    assert cluster["publication"] == {"GITHUB_TOKEN": "t", "W": "w", "R": "r"}
    assert cluster.names()["coordinator"] == "FIXWRIGHT_NOTIFY_URL M N"
    assert cluster["fixwright-metrics"] == {"token": "s"}
    assert cluster["fixwright-sentry"] == {"secret": "h"}
    assert values["network"]["notify"] == [{"ports": [{"port": port}]} for port in (443, 8443)]


@pytest.fixture
def add_on_gitlab(add, cluster, values, monkeypatch):
    """As `service add` does it, from a shell that has just these of GitLab's variables."""

    def service_add(credentials, repository=ON_GITLAB, **environment):
        with monkeypatch.context() as shell:
            for name, value in ({"GITLAB_URL": SELF_MANAGED} | environment).items():
                shell.setenv(name, value)
            add("till", credentials, repository, **environment)
            gitlab.store_credentials(cluster, values, os.environ, profiles_in(values))

    return service_add


def test_gitlabs_secrets_reach_only_the_pods_that_use_them(add_on_gitlab, cluster, values):
    add_on_gitlab({}, **FOR_GITLAB)

    assert cluster.names() == {
        "publication": "GITLAB_READ_TOKEN GITLAB_TOKEN",
        "source": "GITLAB_READ_TOKEN",
        "registry": "GITLAB_WEBHOOK_SECRET",
    }
    assert values["restarts"].keys() == cluster.keys()
    assert values["env"] == {"GITLAB_URL": SELF_MANAGED}
    assert profiles_in(values)[0].repository == f"{SELF_MANAGED}/acme/web/till.git"


def test_a_services_own_gitlab_tokens_go_where_the_installations_would(add_on_gitlab, cluster):
    add_on_gitlab({"gitlab_token_env": "W", "gitlab_read_token_env": "R"})

    assert cluster.names() == {"publication": "R W", "source": "R"}


def test_each_forge_replaces_only_its_own_secrets(add_on_gitlab, cluster, values):
    add_on_gitlab({}, GITLAB_TOKEN="w")
    github.store_credentials(cluster, values, {"GITHUB_TOKEN": "t"})
    assert cluster.names()["source"] == "GITHUB_TOKEN GITLAB_TOKEN"

    add_on_gitlab({}, **FOR_GITLAB)

    assert cluster.names()["source"] == "GITHUB_TOKEN GITLAB_READ_TOKEN"


@pytest.mark.parametrize(
    ("credentials", "repository", "environment"),
    [
        ({}, ELSEWHERE, {}),
        ({"git_token_env": "W"}, f"{SELF_MANAGED}/acme/till.git", {}),
        ({}, "https://gitlab.com/acme/till", {}),
        ({}, "https://gitlab.com/acme/till", {"GITLAB_URL": "", "GITLAB_HOST": "code.example"}),
    ],
)
def test_no_pod_gets_a_gitlab_token_that_no_service_may_use(
    add_on_gitlab, cluster, credentials, repository, environment
):
    add_on_gitlab(credentials, repository, **FOR_GITLAB, **environment)

    assert "GITLAB" not in str(cluster.names())


@pytest.mark.parametrize(
    ("credentials", "repository", "environment", "said"),
    [
        ({}, ON_GITLAB, {"GITLAB_READ_TOKEN": "r"}, "Put GITLAB_TOKEN in .env"),
        ({"gitlab_token_env": "GITLAB_TOKEN"}, ON_GITLAB, FOR_GITLAB, "the installation's"),
        ({"gitlab_token_env": "W"}, "https://gitlab.com/a/b", {}, "tokens go only to GITLAB_URL"),
        ({}, "http://localhost/a/b", FOR_GITLAB | {"GITLAB_URL": "http://localhost"}, "reach"),
        ({}, ON_GITLAB, FOR_GITLAB, "This cluster's GitLab is at https://gitlab.com"),
    ],
)
def test_a_gitlab_service_that_cannot_work_is_refused_first(
    add_on_gitlab, cluster, values, credentials, repository, environment, said
):
    values["env"]["GITLAB_URL"] = "https://gitlab.com"

    with pytest.raises(BadInput, match=said):
        add_on_gitlab(credentials, repository, **environment)
    assert not cluster


def test_a_services_key_opens_the_way_to_a_model_unless_the_owner_says_offline(add, values):
    values["env"]["FIXWRIGHT_MODEL_BASE_URL"] = "https://models.example:8000/v1"

    def planner(**environment):
        choose_planner(values, environment)
        return values["planner"]

    assert planner() == "offline"
    add("shop", OWN)
    assert [planner(FIXWRIGHT_PLANNER="offline"), planner()] == ["offline", "per-service"]
    assert values["network"]["model"] == [{"ports": [{"port": 8000}]}]


@pytest.mark.parametrize(("deployed", "shell"), [("offline", ""), ("per-service", "offline")])
def test_a_rebuild_keeps_the_planner_whatever_the_shell_says(
    add, cluster, values, monkeypatch, deployed, shell
):
    add("shop", OWN)
    image, applied = SimpleNamespace(repository="r", tag="t"), {}
    values |= {"planner": deployed, "image": vars(image), "imagePullSecrets": []}
    release = SimpleNamespace(
        cluster=cluster,
        required_values=lambda **_: values | {"sandbox": {"imagePullSecrets": []}},
        apply=applied.update,
        wait=lambda _: None,
    )
    cluster.target = None
    monkeypatch.setattr(deployment, "Release", lambda _: release)
    monkeypatch.setattr(deployment, "Images", lambda *_: SimpleNamespace(fixwright=lambda: image))
    monkeypatch.setenv("FIXWRIGHT_PLANNER", shell)

    deployment.rebuild(cluster, Terminal(as_json=False), "repair")

    assert applied["planner"] == deployed
