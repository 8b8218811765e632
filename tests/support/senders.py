"""Sentry's and OpenTelemetry's real clients for Node, installed once."""

import json
import shutil
import subprocess

from fixwright.adapters.files import locked
from fixwright.domain.record import digest_of
from tests.support.parts import require

PACKAGES = {
    "@opentelemetry/api": "1.9.1",
    "@opentelemetry/exporter-trace-otlp-http": "0.223.3",
    "@opentelemetry/exporter-trace-otlp-proto": "0.223.3",
    "@opentelemetry/instrumentation-express": "0.71.1",
    "@opentelemetry/instrumentation-http": "0.223.3",
    "@opentelemetry/instrumentation-pino": "0.69.0",
    "@opentelemetry/sdk-node": "0.223.3",
    "@opentelemetry/sdk-trace-base": "^2",
    "@sentry/node": "11.27.0",
    "express": "5.3.0",
    "pino": "10.4.0",
}


def node_modules(cache):
    require(shutil.which("node") and shutil.which("npm"), "node and npm")
    folder = cache / f"senders-{digest_of(PACKAGES)[-12:]}"
    folder.mkdir(exist_ok=True)
    with locked(folder / "lock"):
        if not (folder / "package-lock.json").exists():
            (folder / "package.json").write_text(json.dumps({"dependencies": PACKAGES}))
            command = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=600)
    return folder / "node_modules"
