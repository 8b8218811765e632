"""What the Node middleware adds to a request, while its receiver answers, refuses or hangs.

    python benchmarks/middleware_node.py [--requests N] [--rate N]

Two copies of an app echo 1 KB of JSON, each in a process of its own, and one has the middleware. A
client on loopback asks them in turn, with a JWT, after as many requests again to warm them up.
The figures are the differences between the two: in the time that the server takes, from a request's
arrival until its response has closed; in the round trip, which a busy machine blurs; and in the
whole process's CPU time, sending and garbage collection included. `crash` is Express with a handler
that throws.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPResponse
from importlib.resources import files
from statistics import median
from typing import Any

from middleware import BODY, KIND, receivers

REQUEST = (
    f"POST /api/orders/7 HTTP/1.1\r\nHost: localhost\r\nContent-Type: {KIND}\r\n"
    f"Authorization: Bearer e30.eyJzdWIiOiJhbm4ifQ.c2ln\r\nContent-Length: {len(BODY)}\r\n\r\n"
).encode() + BODY
SERVICE = """
const kind = process.argv[1];
const app = require(kind === "Fastify" ? "fastify" : "express")();
const observer = require("./fixwright.cjs").observe(app);
const address = { host: "127.0.0.1", port: 0 };
const times = [];
function tell(server) {
  server.prependListener("request", (req, res) => {
    const began = performance.now();
    res.on("close", () => times.push((performance.now() - began) * 1000));
  });
  console.log(server.address().port);
}
if (kind === "Fastify") {
  app.post("/api/orders/:id", async (request) => request.body);
  app.listen(address, () => tell(app.server));
} else {
  const express = require("express");
  const echo = (req, res) => res.json(kind === "crash" ? req.body.total.cents : req.body);
  app.use(express.json()).use("/api", express.Router().post("/orders/:id", echo));
  app.use((error, req, res, next) => res.status(500).json({}));
  const server = app.listen(address, () => tell(server));
}
process.stdin.on("data", () => {
  const { user, system } = process.cpuUsage();
  const { dropped } = observer;
  console.log(JSON.stringify({ cpu: user + system, dropped, times: times.splice(0) }));
});
"""


class Service:
    def __init__(self, node: subprocess.Popen[bytes]) -> None:
        assert node.stdin
        assert node.stdout
        self._input, self._output = node.stdin, node.stdout
        self.connection = socket.create_connection(("127.0.0.1", int(self._output.readline())))

    def round_trip_us(self) -> float:
        started = time.perf_counter()
        self.connection.sendall(REQUEST)
        with HTTPResponse(self.connection) as response:
            response.begin()
            response.read()
        return (time.perf_counter() - started) * 1e6

    def counters(self) -> Any:
        self._input.write(b"\n")
        self._input.flush()
        return json.loads(self._output.readline())


@contextmanager
def service(folder: str, kind: str, url: str) -> Iterator[Service]:
    env = {"PATH": os.environ["PATH"], "FIXWRIGHT_OBSERVATIONS_URL": url}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = ["node", "-e", SERVICE, kind]
    with subprocess.Popen(command, cwd=folder, env=env, **pipes) as node:
        try:
            with (running := Service(node)).connection:
                yield running
        finally:
            node.kill()


def timed(pair: list[Service], count: int, rate: int) -> str:
    for each in pair * count:
        each.round_trip_us()
    trips: list[list[float]] = [[], []]
    began = [each.counters() for each in pair]
    for index in [0, 1] * count:
        trips[index].append(pair[index].round_trip_us())
        time.sleep(0.5 / rate)
    ended = [each.counters() for each in pair]

    plain, watched = (median(each["times"]) for each in ended)
    cpu = [(end["cpu"] - start["cpu"]) / count for start, end in zip(began, ended, strict=True)]
    added = watched - plain, median(trips[1]) - median(trips[0]), cpu[1] - cpu[0]
    figures = plain, cpu[0], *added, ended[1]["dropped"] - began[1]["dropped"]
    return " ".join(f"{each:10.0f}" for each in figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=5_000, metavar="N")
    parser.add_argument("--rate", type=int, default=500, metavar="N", help="requests a second")
    asked = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, receivers() as ports:
        npm = "npm", "install", "--prefix=.", "--ignore-scripts", "--silent"
        subprocess.run([*npm, "express@5", "fastify@5"], cwd=folder, check=True)
        shutil.copy(str(files("fixwright") / "middleware.cjs"), f"{folder}/fixwright.cjs")
        titles = "median µs", "CPU µs", "+median", "+trip", "+CPU", "dropped"
        print(f"{'':24}", *(f"{each:>10}" for each in titles))
        for kind in ("Express", "Fastify", "crash"):
            for state, port in ports.items():
                url = f"http://127.0.0.1:{port}/observations"
                with service(folder, kind, "") as plain, service(folder, kind, url) as watched:
                    figures = timed([plain, watched], asked.requests, asked.rate)
                print(f"{kind:7} receiver {state:7} {figures}", flush=True)


if __name__ == "__main__":
    main()
