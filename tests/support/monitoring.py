"""A real Prometheus and a real Alertmanager, on loopback, that act within seconds."""

import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import yaml

from tests.support.loopback import eventually
from tests.support.parts import require

OWN_RULES = Path(__file__).parents[2] / "charts" / "fixwright" / "files" / "alerts.yaml"

_LISTENING = re.compile(r'msg="Listening on" address=(\S+)')


@contextmanager
def alertmanager(webhook, token=None, *, repeat="2s"):
    """Sends every alert to the URL `webhook`, and again each `repeat`. Yields its own URL."""
    receiver = {"url": webhook, "send_resolved": True}
    if token:
        receiver["http_config"] = {"authorization": {"credentials": token}}
    timing = {"group_wait": "0s", "group_interval": "1s", "repeat_interval": repeat}
    config = {
        "route": {"receiver": "webhook", "group_by": ["alertname"], **timing},
        "receivers": [{"name": "webhook", "webhook_configs": [receiver]}],
    }
    program = _program("prometheus-alertmanager", "alertmanager")
    with tempfile.TemporaryDirectory() as scratch:
        flags = "--storage.path=data", "--cluster.listen-address="
        with _serving(program, Path(scratch), config, *flags) as url:
            yield url


@contextmanager
def prometheus(target=None, rules=(), alertmanager=None, *, history="", interval="1s", token=None):
    """Yields its URL.

    It scrapes /metrics at the URL `target`, as job `service`, and sends what `rules` raise to the
    URL `alertmanager`. `history` is OpenMetrics text with times, which it holds from the start.
    """
    program = _program("prometheus")
    login = {"authorization": {"credentials": token}} if token else {}
    config = {
        "global": {"scrape_interval": interval, "evaluation_interval": interval},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "service", **_at(target), **login}] if target else [],
        "alerting": {"alertmanagers": [_at(alertmanager)] if alertmanager else []},
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        groups = [{"name": "service", "rules": list(rules)}]
        (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": groups}))
        if history:
            (folder / "history").write_text(f"{history}# EOF\n")
            backfill = "tsdb", "create-blocks-from", "openmetrics", "history", "data"
            promtool(folder, *backfill)
        flags = "--storage.tsdb.path=data", "--rules.alert.resend-delay=1s"
        with _serving(program, folder, config, *flags) as url:
            yield url


def promtool(folder, *arguments):
    command = [_program("promtool"), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def _at(url):
    return {"static_configs": [{"targets": [urlsplit(url).netloc]}]}


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    require(found, names[0])
    return found


@contextmanager
def _serving(program, folder, config, *flags):
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [program, "--config.file=config.yaml", "--web.listen-address=127.0.0.1:0", *flags]
    log = folder / "log"

    def ready():
        assert process.poll() is None, log.read_text()
        found = _LISTENING.search(log.read_text())
        url = found and f"http://{found[1]}"
        return url and httpx.get(f"{url}/-/ready", timeout=60).is_success and url

    with log.open("w") as out, subprocess.Popen(command, cwd=folder, stderr=out) as process:
        try:
            yield eventually(ready)
        finally:
            process.kill()
