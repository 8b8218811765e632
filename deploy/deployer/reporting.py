"""How a cluster is heard from: its webhooks, and the token for its metrics."""

from collections.abc import Iterable, Mapping

from deployer import pod_secrets
from deployer.cluster import Cluster
from deployer.flows import is_on_this_machine, rules_for
from deployer.release import restart
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject

NOTIFY_URL, SENDER = "FIXWRIGHT_NOTIFY_URL", "coordinator"
METRICS_TOKEN, METRICS_SECRET = "FIXWRIGHT_METRICS_TOKEN", "fixwright-metrics"
SENTRY_VARIABLE, SENTRY_SECRET = "SENTRY_WEBHOOK_SECRET", "fixwright-sentry"


def store(
    cluster: Cluster,
    values: JsonObject,
    profiles: Iterable[Profile],
    environment: Mapping[str, str],
) -> None:
    """A shell that has none leaves the cluster's as they are."""
    for variable, secret, key in (
        (METRICS_TOKEN, METRICS_SECRET, "token"),
        (SENTRY_VARIABLE, SENTRY_SECRET, "secret"),
    ):
        if value := environment.get(variable, "").strip():
            restart(values, "registry", secret, cluster.set_secret(secret, {key: value}))

    held = cluster.secret(pod_secrets.secret_of(SENDER))
    if not is_on_this_machine(url := environment.get(NOTIFY_URL, "").strip()):
        held[NOTIFY_URL] = url
        pod_secrets.store(cluster, values, SENDER, held)
    names = [NOTIFY_URL, *(each.credentials.notify_url_env for each in profiles)]
    values["network"]["notify"] = rules_for(held[name] for name in names if name in held)
