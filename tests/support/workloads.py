"""Somebody's Deployments on a real cluster, in a namespace of their own."""

import json
from contextlib import contextmanager


class Workloads:
    def __init__(self, site, namespace):
        self._site, self.namespace = site, namespace

    @contextmanager
    def namespaced(self):
        self.kubectl("create", "namespace", self.namespace)
        try:
            yield self
        finally:
            self.kubectl("delete", "namespace", self.namespace, "--wait=false")

    def kubectl(self, *words, stdin=""):
        return self._site.kubectl(f"--namespace={self.namespace}", *words, stdin=stdin)

    def deploy(self, name, timeout_ms, replicas=0):
        """A new revision, whose pods print that setting and then idle."""
        container = {
            "name": name,
            "image": self._site.image,
            "command": ["sh", "-c", "echo $TIMEOUT_MS; exec sleep 3600"],
            "env": [{"name": "TIMEOUT_MS", "value": str(timeout_ms)}],
        }
        pod = {"containers": [container], "terminationGracePeriodSeconds": 0}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}}
        deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
        manifest = json.dumps(deployment | {"spec": spec | {"template": template}})
        self.kubectl("apply", "--filename=-", stdin=manifest)
        self.kubectl("rollout", "status", f"deployment/{name}", "--timeout=5m")

    def get(self, name):
        return json.loads(self.kubectl("get", "deployment", name, "--output=json"))

    def timeout_of(self, name):
        return int(self.get(name)["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"])
