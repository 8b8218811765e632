"""fixwright on a real cluster, driven only through ./setup.sh and kubectl."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

from deployer import CHECKOUT, NAMESPACE
from fixwright.mesh.component import installed_components
from tests.support.otlp import Receiver

SANDBOX = "software-maintenance-sandbox"
PATIENCE_S = 900
ALWAYS_RUNNING = installed_components().keys() - {"incident", "operations", "bridge"}


class Deployment:
    def __init__(self, site, folder, telemetry):
        self.site, self.folder, self.telemetry = site, folder, telemetry
        self._env = os.environ | site.settings | {"KUBECONFIG": str(site.kubeconfig)}
        self._env["FIXWRIGHT_DEPLOY_ENV_FILE"] = str(folder / ".env")
        self._settings = {}
        self.set(
            OTEL_EXPORTER_OTLP_ENDPOINT=telemetry.url,
            FIXWRIGHT_JAEGER_URL=telemetry.url,
            FIXWRIGHT_LOKI_URL=telemetry.url,
            FIXWRIGHT_PARK_S=5,
        )

    def set(self, **settings):
        """Add to the one .env."""
        self._settings |= settings
        lines = (f"{name}={value}\n" for name, value in self._settings.items())
        (self.folder / ".env").write_text("".join(lines))

    def start(self, *arguments):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [CHECKOUT / "setup.sh", *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=self._env, **options)

    def setup(self, *arguments, status=0):
        with self.start(*arguments) as process:
            said = process.stdout.read()
        assert process.returncode == status, said
        return said

    def deploy(self, *flags):
        return self.setup("full-deploy", "--context", self.site.context, *flags)

    def kubectl(self, *arguments, namespace=NAMESPACE):
        return self.site.kubectl(f"--namespace={namespace}", *arguments)

    def get(self, *what, namespace=NAMESPACE):
        return json.loads(self.kubectl("get", *what, "--output=json", namespace=namespace))["items"]

    def pods(self, component):
        pods = self.get("pods", f"--selector=app.kubernetes.io/component={component}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def within(self, component, *command):
        return self.kubectl("exec", f"deployment/fixwright-{component}", "--", *command)

    def ask(self, *arguments):
        return json.loads(self.within("console", "fixwright", *arguments, "--json"))

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (value := condition()):
            assert time.monotonic() < deadline, self.setup("logs")
            time.sleep(1)
        return value

    def logged(self, text):
        """Wait until some pod has logged that."""
        self.wait_for(lambda: any(text in line.body for line in self.telemetry.logs))

    def cases_once(self, ended):
        """All of them, once that many have ended. The log is the cheaper thing to watch."""

        def endings():
            return {
                line.trace_id for line in self.telemetry.logs if line.body.startswith("outcome")
            }

        self.wait_for(lambda: len(endings()) >= ended)
        return self.wait_for(lambda: all_ended(self.ask("cases")["cases"]))

    @contextmanager
    def opened(self):
        """What `./setup.sh open` prints, for as long as it runs."""
        with self.start("open") as process:
            try:
                said = ""
                while "Ctrl-C" not in said:
                    line = process.stdout.readline()
                    assert line, said
                    said += line
                yield said
            finally:
                process.terminate()


def all_ended(cases):
    return cases if all(case["outcome"] for case in cases) else None


@contextmanager
def fresh_deployment(site, folder):
    """Nothing is deployed yet. Whatever the test deploys is removed, volumes and all."""
    taken = site.kubectl("get", "namespace", NAMESPACE, "--ignore-not-found")
    assert not taken, f"{site.context} has a {NAMESPACE} namespace, which this test would delete."
    with Receiver().serving(site.host) as telemetry:
        deployment = Deployment(site, folder, telemetry)
        try:
            yield deployment
        finally:
            if not os.environ.get("TEST_KEEP_DEPLOYMENT"):
                deployment.setup("teardown", "--purge", "--context", site.context)
