"""One trace for each case across all processes, and JSON logs that carry its id."""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import (
    BatchSpanProcessor,
    SimpleSpanProcessor,
    SpanExporter,
    SpanExportResult,
)
from opentelemetry.util.types import AttributeValue

from fixwright.domain.instants import instant
from fixwright.domain.redaction import redact

EXPORT_TIMEOUT_S = 3

_case: ContextVar[str | None] = ContextVar("case", default=None)


class Telemetry:
    """A component's spans go to a file under the home, and by OTLP if an endpoint is set."""

    def __init__(self, component: str, home: Path) -> None:
        resource = Resource.create({"service.name": f"fixwright-{component}"})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        spans = _SpanFile(home / "traces" / f"{component}.jsonl")
        self._provider.add_span_processor(SimpleSpanProcessor(spans))
        if exporter := _otlp_exporter():
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("fixwright")

    @contextmanager
    def span(
        self,
        name: str,
        case: str | None,
        *,
        parent: Mapping[str, str] | None = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        attributes: Mapping[str, AttributeValue] | None = None,
    ) -> Iterator[trace.Span]:
        """A span of that case's trace. Heartbeats and polls belong to no case and leave none."""
        if case is None:
            yield trace.INVALID_SPAN
            return

        token = _case.set(case)
        with self._tracer.start_as_current_span(
            name,
            context=None if parent is None else propagate.extract(parent, Context()),
            kind=kind,
            attributes={"fixwright.case": case, **(attributes or {})},
            record_exception=False,  # a traceback could quote a secret
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Exception as error:
                mark_failed(error)
                raise
            finally:
                _case.reset(token)

    def close(self) -> None:
        self._provider.shutdown()


def mark_failed(error: Exception) -> None:
    trace.get_current_span().set_status(trace.StatusCode.ERROR, redact(str(error))[:500])


def carrier() -> dict[str, str]:
    """The current span, as headers for the next hop."""
    headers: dict[str, str] = {}
    propagate.inject(headers)
    return headers


def trace_id() -> str | None:
    context = trace.get_current_span().get_span_context()
    return trace.format_trace_id(context.trace_id) if context.is_valid else None


class _SpanFile(SpanExporter):
    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        with self._path.open("a", encoding="utf-8") as stream:
            stream.write("".join(_line(span) for span in spans))
        return SpanExportResult.SUCCESS


def _line(span: ReadableSpan) -> str:
    """The SDK's own times stop at the microsecond."""
    exact = {"start_ns": span.start_time, "end_ns": span.end_time}
    return json.dumps(json.loads(span.to_json(indent=None)) | exact) + "\n"


def _otlp_exporter() -> SpanExporter | None:
    def setting(name: str) -> str | None:
        prefix = "OTEL_EXPORTER_OTLP"
        return os.environ.get(f"{prefix}_TRACES_{name}") or os.environ.get(f"{prefix}_{name}")

    if not setting("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    timeout = None if setting("TIMEOUT") else EXPORT_TIMEOUT_S
    if setting("PROTOCOL") == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

        return grpc.OTLPSpanExporter(timeout=timeout)
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

    return http.OTLPSpanExporter(timeout=timeout)


class _JsonLines(logging.Formatter):
    def __init__(self, component: str) -> None:
        super().__init__()
        self._component = component

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": instant(record.created),
            "level": record.levelname.lower(),
            "component": self._component,
            "message": redact(super().format(record)),
            "case": _case.get(),
            "trace_id": trace_id(),
        }
        return json.dumps({key: value for key, value in line.items() if value is not None})


def log_as_json(component: str) -> None:
    """Send this process's logs to standard error, one JSON object a line."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(component))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("fixwright", "fixwright_agents", "fixwright_tools"):
        logging.getLogger(package).setLevel(logging.INFO)
