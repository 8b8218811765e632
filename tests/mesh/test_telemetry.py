import json
import logging
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from fixwright.domain.errors import Refusal
from fixwright.mesh.in_process import in_process
from fixwright.mesh.telemetry import log_as_json, trace_id
from tests.mesh.network import ask, over_http, refusal_of


@pytest.fixture
def received(monkeypatch):
    """The service and span of everything that reaches an OTLP endpoint."""
    spans = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                about = {each.key: each.value.string_value for each in batch.resource.attributes}
                for scope in batch.scope_spans:
                    spans.extend((about["service.name"], span) for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield spans
        server.shutdown()


def test_a_case_is_one_trace_across_callers_and_jobs(settings, toy, received):
    with over_http(settings, [toy.component]) as node, node.telemetry.span("case", "c1"):
        trace = trace_id()
        ask(node, "ponder", case="c1")

    spans = {span.name: span for _, span in received}
    assert {(service, span.name, span.trace_id.hex()) for service, span in received} == {
        ("fixwright-operator", "case", trace),
        ("fixwright-toy", "ponder", trace),
        ("fixwright-toy", "job ponder", trace),
    }
    assert spans["ponder"].parent_span_id == spans["case"].span_id
    assert spans["job ponder"].parent_span_id == spans["ponder"].span_id


def test_a_dead_endpoint_stops_nothing(settings, toy, monkeypatch):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        port = dead.getsockname()[1]
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
        with in_process(settings, [toy.component]) as operator:
            assert ask(operator, "shout", case="c1") == "HI"

    assert json.loads((settings.home / "traces" / "toy.jsonl").read_text())["name"] == "shout"


def test_a_failed_job_marks_its_span(settings, toy, received):
    def refuse(call, text):
        raise Refusal("no", "Not today.")

    toy.act = refuse
    with in_process(settings, [toy.component]) as operator:
        refusal_of(ask, operator, "ponder", case="c1")

    statuses = {span.name: span.status.message for _, span in received}
    assert statuses == {"ponder": "Not today.", "job ponder": "Not today."}


def test_a_log_line_is_json_with_the_trace_and_without_secrets(operator, toy, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    log_as_json("toy")
    toy.act = lambda call, text: logging.getLogger("tool").warning(text) or text

    with operator.telemetry.span("case", "c1"):
        trace = trace_id()
        ask(operator, "ponder", "two\nlines sk-" + "a" * 20, case="c1")
    logging.captureWarnings(False)

    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [(line["message"], line["case"], line["trace_id"]) for line in lines] == [
        ("ponder called by operator", "c1", trace),
        ("two\nlines [redacted]", "c1", trace),
    ]
