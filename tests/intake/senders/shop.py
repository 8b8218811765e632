"""`shop.py FRAMEWORK CLIENT`: serves itself a few requests, and reports as any service would.

Where it reports to is in the environment, under the client's own names.
"""

import logging
import os
import sys

import httpx

log = logging.getLogger("shop")
PRICES = {"tea": 3}
REQUESTS = [
    ("POST", "/orders/7/pay?coupon=spring"),  # nothing catches it
    ("POST", "/orders/7/refund"),  # the app's error handler reports it, and answers 500
    ("POST", "/orders/7/note"),  # the view reports it, and goes on
    ("POST", "/orders/7/busy"),  # 503, with no exception
    ("POST", "/orders/7/look"),
]


class Declined(Exception):
    pass


def report(error):
    if client == "sentry":
        sys.modules["sentry_sdk"].capture_exception(error)
    else:
        log.error("it went wrong", exc_info=error)


def price_of(item, quantity):
    return PRICES[item] * quantity


def act(action):
    """The status to answer with."""
    if action == "pay":
        price_of("coffee", 2)
    if action == "refund":
        try:
            price_of("milk", 1)
        except KeyError as error:
            raise Declined("no such item") from error
    if action == "note":
        try:
            int("many")
        except ValueError as error:
            report(error)
    return 503 if action == "busy" else 200


def flask_app():
    from flask import Flask, request

    app = Flask("shop")

    @app.post("/orders/<int:order>/<action>")
    def order(order, action):
        request.get_json()
        return {}, act(action)

    @app.errorhandler(Declined)
    def declined(error):
        report(error)
        return {}, 500

    return app


def fastapi_app():
    from fastapi import FastAPI
    from fastapi.responses import JSONResponse

    app = FastAPI()

    @app.post("/orders/{order}/{action}")
    def order(order: int, action: str, basket: dict):
        return JSONResponse({}, act(action))

    @app.exception_handler(Declined)
    async def declined(request, error):
        report(error)
        return JSONResponse({}, 500)

    return app


class DeclinedMiddleware:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        return self.get_response(request)

    def process_exception(self, request, error):
        from django.http import JsonResponse

        if isinstance(error, Declined):
            report(error)
            return JsonResponse({}, status=500)
        return None


def django_app():
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import JsonResponse
    from django.urls import path

    def order(request, order, action):
        return JsonResponse({}, status=act(action))

    globals()["urlpatterns"] = [path("orders/<int:order>/<action>", order)]
    middleware = ["__main__.DeclinedMiddleware"]
    settings.configure(ROOT_URLCONF="__main__", ALLOWED_HOSTS=["*"], MIDDLEWARE=middleware)
    if client == "otel":
        from opentelemetry.instrumentation.django import DjangoInstrumentor

        DjangoInstrumentor().instrument()
    return get_wsgi_application()


def start_sentry():
    import sentry_sdk

    # By default it gives up on what is unsent two seconds after the program ends.
    sentry_sdk.init(
        traces_sample_rate=1.0 if "TRACED" in os.environ else None, shutdown_timeout=120
    )
    sentry_sdk.set_user({"id": "customer-4711"})


def start_opentelemetry():
    from opentelemetry import _logs, trace
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.instrumentation.logging.handler import LoggingHandler
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    trace.set_tracer_provider(spans)
    _logs.set_logger_provider(logs)
    logging.getLogger().addHandler(LoggingHandler())
    globals()["price_of"] = spans.get_tracer("shop").start_as_current_span("price")(price_of)


def instrument(app):
    if framework == "flask":
        from opentelemetry.instrumentation.flask import FlaskInstrumentor

        FlaskInstrumentor().instrument_app(app)
    if framework == "fastapi":
        from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor

        FastAPIInstrumentor.instrument_app(app)


def browser_of(app):
    if framework == "fastapi":
        from fastapi.testclient import TestClient

        return TestClient(app, raise_server_exceptions=False)
    return httpx.Client(transport=httpx.WSGITransport(app), base_url="http://testserver")


if __name__ == "__main__":
    framework, client = sys.argv[1:]
    start_sentry() if client == "sentry" else start_opentelemetry()
    app = globals()[f"{framework}_app"]()
    if client == "otel":  # or else FastAPI's own telemetry reports
        instrument(app)
    browser = browser_of(app)
    headers = {"Authorization": "Bearer secret-of-ana", "Cookie": "visit=cookie-of-ana"}
    for method, url in REQUESTS:
        browser.request(method, url, json={"item": "coffee"}, headers=headers)
