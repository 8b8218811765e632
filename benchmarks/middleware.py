"""What the middleware adds to a request, while its receiver answers, refuses or hangs.

    python benchmarks/middleware.py [--requests N] [--rate N]

The app does nothing but echo 1 KB of JSON, and is called with no server, so all that differs is the
middleware. Requests are paced, so that the sending thread runs between and during them. CPU time is
the whole process's, that thread included. The receiver is another process. `crash` is a WSGI
app that raises 20 frames down, each of which holds that JSON.
"""

import argparse
import asyncio
import io
import json
import logging
import multiprocessing
import socket
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing.connection import Connection
from statistics import quantiles
from typing import Any

from fixwright.middleware import ASGIMiddleware, WSGIMiddleware

BODY = json.dumps({"lines": [{"sku": f"SKU-{n:04}", "quantity": n} for n in range(28)]}).encode()
KIND = "application/json"


def wsgi_app(environ: Any, start_response: Any) -> list[bytes]:
    start_response("200 OK", [("Content-Type", KIND)])
    return [environ["wsgi.input"].read()]


def crashing_app(environ: Any, start_response: Any) -> list[bytes]:
    def price(order: Any, depth: int) -> Any:
        return price(order, depth - 1) if depth else order["total"]

    try:
        price(json.loads(environ["wsgi.input"].read()), 20)
    except KeyError:
        start_response("500 Internal Server Error", [])
    return [b""]


async def asgi_app(scope: Any, receive: Any, send: Any) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": scope["headers"]})
    await send({"type": "http.response.body", "body": (await receive())["body"]})


async def ask_wsgi(app: Any) -> None:
    environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/orders", "CONTENT_TYPE": KIND}
    b"".join(app({**environ, "wsgi.input": io.BytesIO(BODY)}, lambda *_: None))


async def ask_asgi(app: Any) -> None:
    async def receive() -> Any:
        return {"type": "http.request", "body": BODY}

    async def send(_: Any) -> None:
        pass

    scope = {"type": "http", "method": "POST", "path": "/orders"}
    await app({**scope, "headers": [(b"content-type", KIND.encode())]}, receive, send)


class Accepting(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(202)
        self.end_headers()


def receive(pipe: Connection) -> None:
    server = HTTPServer(("127.0.0.1", 0), Accepting)
    pipe.send(server.server_port)
    server.serve_forever()


@contextmanager
def receivers() -> Iterator[dict[str, int]]:
    """The port of each kind."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=receive, args=[theirs], daemon=True).start()
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        yield {
            "answers": ours.recv(),
            "refuses": closed.getsockname()[1],
            "hangs": silent.getsockname()[1],
        }


async def timed(ask: Callable[[Any], Awaitable[None]], app: Any, count: int, rate: int) -> str:
    times, cpu_s = [], time.process_time()
    for _ in range(count):
        started = time.perf_counter()
        await ask(app)
        times.append(time.perf_counter() - started)
        time.sleep(1 / rate)
    cuts, each_s = quantiles(times, n=100), (time.process_time() - cpu_s) / count
    return " ".join(f"{seconds * 1e6:10.0f}" for seconds in (cuts[49], cuts[98], each_s))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=5_000, metavar="N")
    parser.add_argument("--rate", type=int, default=500, metavar="N", help="requests a second")
    asked = parser.parse_args()
    logging.disable()
    protocols = {
        "WSGI": (ask_wsgi, wsgi_app, WSGIMiddleware),
        "ASGI": (ask_asgi, asgi_app, ASGIMiddleware),
        "crash": (ask_wsgi, crashing_app, WSGIMiddleware),
    }

    print(f"{'':23} {'median µs':>10} {'99th µs':>10} {'CPU µs':>10} {'dropped':>8}")
    with receivers() as ports:
        for name, (ask, app, wrap) in protocols.items():
            figures = asyncio.run(timed(ask, app, asked.requests, asked.rate))
            print(f"{name:5} {'no middleware':17} {figures}")
            for state, port in ports.items():
                watched = wrap(app, url=f"http://127.0.0.1:{port}/observations")
                figures = asyncio.run(timed(ask, watched, asked.requests, asked.rate))
                print(f"{name:5} receiver {state:8} {figures} {watched.observer.dropped:8,}")


if __name__ == "__main__":
    main()
