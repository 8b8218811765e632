"""What `init` finds, and that the lines which it prints work with the real SDKs."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from textwrap import dedent

import brotli
import pytest
from typer.testing import CliRunner

from fixwright.cli.app import app
from fixwright.git import git
from tests.support.loopback import Response, http_server
from tests.support.senders import node_modules

WEBHOOK = ["sentry-webhook", "sentry-secret", "sentry-unused"]
MIDDLEWARE = ["node-middleware", "node-observe"]
EXPRESS = {"package.json": '{"dependencies": {"express": "5"}}', "app.js": ""}


def told(folder, files):
    git(folder, "init", "--quiet")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))
    done = CliRunner().invoke(app, ["init", str(folder), "--json"])
    return json.loads(done.stdout)["telemetry"]


@pytest.mark.parametrize(
    ("files", "found", "steps"),
    [
        ({"a/web.py": "sentry_sdk.init(dsn)"}, {"Sentry": "a/web.py"}, WEBHOOK),
        (
            {"requirements.txt": "sentry-sdk[flask]", "a.py": ""},
            {"Sentry": "requirements.txt"},
            WEBHOOK,
        ),
        ({"a.py": "# sentry_sdk.init()", "tests/a.py": "sentry_sdk.init()"}, {}, ["python-sentry"]),
        ({"requirements.txt": "opentelemetry-api", "a.py": ""}, {}, ["python-sentry"]),
        (
            {"a.py": "sentry_sdk.init()", "Dockerfile": 'CMD ["opentelemetry-instrument", "a"]'},
            {"Sentry": "a.py", "OpenTelemetry": "Dockerfile"},
            ["python-otlp"],
        ),
        (
            {
                "requirements.txt": "Django",
                "a.py": "",
                "package.json": '"@sentry/node"',
                "b.js": "",
                "c.js": "",
            },
            {},
            ["python-sentry"],
        ),
        (
            EXPRESS | {"i.ts": "import {init} from '@sentry/node'\ninit()"},
            {"Sentry": "i.ts"},
            [*WEBHOOK, *MIDDLEWARE],
        ),
        (
            EXPRESS | {"ui.js": "import '@sentry/react'\nSentry.init()"},
            {},
            ["node-sentry", "node-start", *MIDDLEWARE],
        ),
        (
            {"package.json": '"koa", "@opentelemetry/auto-instrumentations-node"'},
            {"OpenTelemetry": "package.json"},
            ["otlp-collector", "node-sentry", "node-start"],
        ),
        ({"package.json": "{}", "a.js": ""}, {}, ["node-sentry", "node-start", "node-capture"]),
        ({"go.mod": "module a", "a.go": "sentry.Init(o)"}, {"Sentry": "a.go"}, WEBHOOK),
        (
            {"go.mod": "module a", "a.go": "sdktrace.NewTracerProvider()"},
            {"OpenTelemetry": "a.go"},
            ["go-otlp", "go-stack"],
        ),
        ({"go.mod": "module a\nrequire github.com/gin-gonic/gin v1"}, {}, ["go-sentry", "go-gin"]),
        ({"go.mod": "module a"}, {}, ["go-sentry", "go-http"]),
        ({"app.rb": ""}, {}, ["other-sentry"]),
    ],
)
def test_it_finds_what_the_service_sends_and_only_adds_to_it(tmp_path, files, found, steps):
    telemetry = told(tmp_path, files)

    names = [step["name"] for step in telemetry["steps"]]
    assert telemetry["found"] == found
    assert [name for name in names if name != "token" and "variables" not in name] == steps


def lines_for(folder, files):
    return {step["name"]: step["lines"] for step in told(folder, files)["steps"]}


def crashes_sent(folder, lines, *command):
    """Runs the service with the printed variables. Returns each path that got the crash."""
    sent = {}

    def receive(method, path, headers, body):
        unpack = {"gzip": gzip.decompress, "br": brotli.decompress}
        if b"price_of" in unpack.get(headers["Content-Encoding"], bytes)(body):
            sent[path.partition("?")[0]] = headers.get_all("Authorization")
        return Response(b"")

    with http_server(receive) as url:
        blanks = {
            "<that DSN>": url.replace("//", "//key@") + "/1",
            "<the viewer's address>": url,
            "<that token>": "ours",
        }
        printed = [text for name, text in lines.items() if name.endswith(("variables", "start"))]
        pairs = (line.split("=", 1) for text in printed for line in text.splitlines())
        env = {
            "PATH": os.environ["PATH"],
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"{url}/team",
            "OTEL_EXPORTER_OTLP_HEADERS": "authorization=theirs",
            "OTEL_METRICS_EXPORTER": "none",
            "OTEL_LOGS_EXPORTER": "none",
            "OTEL_NODE_RESOURCE_DETECTORS": "none",
            **{name: blanks.get(value, value) for name, value in pairs},
        }
        subprocess.run(command, cwd=folder, env=env, check=True, timeout=180)
    return sent


BY_DSN = {"/api/1/envelope/": None}
TO_BOTH = {"/team/v1/traces": ["theirs"], "/v1/traces": ["Bearer ours"]}
FLASK = """
from flask import Flask
# HERE
app = Flask(__name__)

@app.get("/")
def price_of():
    return {}["tea"]

app.test_client().get("/")
"""
TRACED = """
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
# HERE
def price_of():
    return {}["tea"]

try:
    with trace.get_tracer("shop").start_as_current_span("GET /"):
        price_of()
except KeyError:
    pass
"""


@pytest.mark.parametrize(
    ("source", "step", "sent"),
    [(FLASK, "python-sentry", BY_DSN), (TRACED, "python-otlp", TO_BOTH)],
    ids=["sentry", "otlp"],
)
def test_the_lines_for_python_send_a_crash(tmp_path, source, step, sent):
    lines = lines_for(tmp_path, {"shop.py": source})
    (tmp_path / "shop.py").write_text(source.replace("# HERE", lines[step]))

    assert crashes_sent(tmp_path, lines, sys.executable, "shop.py") == sent


SERVED = """
const app = require("express")();
app.get("/", function price_of() { return null.price; });
const server = app.listen(0, "127.0.0.1", async () => {
  await (await fetch(`http://127.0.0.1:${server.address().port}/`)).text();
  server.close(() => globalThis.sdk?.shutdown());
});
"""
NODE_SDK = """
const { NodeSDK, tracing } = require("@opentelemetry/sdk-node");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-proto");
const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { ExpressInstrumentation } = require("@opentelemetry/instrumentation-express");
globalThis.sdk = new NodeSDK({
  instrumentations: [new HttpInstrumentation(), new ExpressInstrumentation()],
  OPTION
});
sdk.start();
"""
EXPORTER = "new OTLPTraceExporter()"
PROCESSOR = f"new tracing.BatchSpanProcessor({EXPORTER})"


@pytest.fixture
def node(tmp_path, cache):
    (tmp_path / "node_modules").symlink_to(node_modules(cache))
    return shutil.which("node")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("set_up", "sent"),
    [("", BY_DSN), (NODE_SDK.replace("OPTION", ""), BY_DSN | {"/team/v1/traces": ["theirs"]})],
    ids=["alone", "beside an exporter that the environment names"],
)
def test_the_lines_for_sentry_in_node_send_a_crash(tmp_path, node, set_up, sent):
    lines = lines_for(tmp_path, EXPRESS | {"app.js": set_up + SERVED})
    (tmp_path / "instrument.mjs").write_text(lines["node-sentry"])

    assert crashes_sent(tmp_path, lines, node, "app.js") == sent


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "step"),
    [
        (f"traceExporter: {EXPORTER},", "exporter"),
        (f"spanProcessor: {PROCESSOR},", "processor"),
        (f"spanProcessors: [{PROCESSOR}, ],", "processors"),
    ],
)
def test_the_lines_for_opentelemetry_in_node_add_a_second_exporter(tmp_path, node, option, step):
    lines = lines_for(tmp_path, EXPRESS | {"app.js": NODE_SDK.replace("OPTION", option)})
    line = lines[f"node-otlp-{step}"]
    line = line.replace("<your traceExporter>", EXPORTER).replace("<your spanProcessor>", PROCESSOR)
    option = option.replace(" ]", f"{line}]") if step == "processors" else line
    parts = (
        lines["node-otlp-require"],
        lines["node-otlp"],
        NODE_SDK.replace("OPTION", option),
        SERVED,
    )
    (tmp_path / "app.js").write_text("\n".join(parts))

    assert crashes_sent(tmp_path, lines, node, "app.js") == TO_BOTH
