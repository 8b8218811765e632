"""What the Python and the Node middleware both promise."""

import base64
import gzip
import hashlib
import hmac
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import zlib
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache as remembered

import brotli
import pytest
from fastapi import FastAPI, Request
from fastapi.responses import Response as Raw
from flask import Flask, request
from typer.testing import CliRunner

from fixwright import middleware
from fixwright.cli.app import app as cli
from fixwright.middleware import BODY_BYTES, ASGIMiddleware, WSGIMiddleware
from tests.support.apps import client_of
from tests.support.loopback import Response, http_server
from tests.support.observed import NODE_FILE, Observed, node_project, node_services
from tests.support.parts import require

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PYTHON, NODE = ["asgi", "wsgi"], ["express5", "fastify"]
KEY = "pepper"
BODY = b'{"sku": "TEA"}'


def echo(body, query):
    time.sleep(int(query.get("ms", 0)) / 1000)
    encoding = {"content-encoding": query["encoding"]} if "encoding" in query else {}
    return body, int(query.get("status", 200)), {"content-type": "application/json", **encoding}


def python_app(protocol, **options):
    asgi, wsgi = FastAPI(), Flask(__name__)

    @asgi.post("/echo")
    async def echoing(asked: Request):
        return Raw(*echo(await asked.body(), asked.query_params))

    wsgi.post("/echo")(lambda: echo(request.get_data(), request.args))
    return (
        ASGIMiddleware(asgi, **options) if protocol == "asgi" else WSGIMiddleware(wsgi, **options)
    )


@contextmanager
def services(folder, cache, names, **options):
    with ExitStack() as stack:
        found = {}
        if in_node := [name for name in names if name in NODE]:
            project = node_project(folder, cache)
            found = stack.enter_context(node_services(project, in_node, callerKey=KEY, **options))
        for name in set(names) - found.keys():
            app = python_app(name, url=str(folder / name), caller_key=KEY, **options)
            client = stack.enter_context(client_of(app, name))
            found[name] = Observed(client, folder / name, app.observer.flush)
        yield found


@pytest.fixture(scope="module", params=PYTHON + NODE)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def service(name, tmp_path_factory, cache):
    options = {"revision": "r1", "environment": "staging", "headers": ["X-Tenant"]}
    with services(tmp_path_factory.mktemp(name), cache, [name], **options) as found:
        yield found[name]


@pytest.mark.parametrize(
    ("flags", "file"), [([], NODE_FILE.with_suffix(".py")), (["--language", "node"], NODE_FILE)]
)
def test_the_command_prints_the_file(flags, file):
    assert CliRunner().invoke(cli, ["middleware", *flags]).stdout == file.read_text()


def test_an_observation_has_the_request_its_answer_and_its_time(service):
    began = time.time()
    headers = {"X-Tenant": "t1", "Authorization": "Bearer hush", "Cookie": "sid=hush"}
    seen = service.echo(BODY, headers, ms=20, b=["1", "é +"], c="")

    del seen["request"]["query"]["mark"]
    assert seen["request"] == {
        "method": "POST",
        "path": "/echo",
        "query": {"ms": "20", "b": ["1", "é +"], "c": ""},
        "body": {"sku": "TEA"},
        "headers": {"content-type": "application/json", "x-tenant": "t1"},
    }
    assert seen["result"] == {"status": 200, "body": {"sku": "TEA"}}
    assert (seen["operation"], seen["revision"]) == ("POST /echo", "r1")
    assert seen["environment"] == "staging"
    at, took_s = datetime.fromisoformat(seen["at"]).timestamp(), seen["duration_ms"] / 1000
    assert began - 0.03 < at < at + 0.018 < at + took_s < time.time() + 0.03
    assert "hush" not in json.dumps(seen)
    assert service.file.stat().st_mode & 0o077 == 0


def test_no_number_is_rounded(service):
    sent = rb"""[12345678901234567890123, 1.10, 1.000000000000000001, 0.10000000000000001, 1e-7,
        123456789012345678.5, "\"1.000000000000000001", -0.000000000, 0.30000000000000004]"""
    exact = [12345678901234567890123, 1.1, "1.000000000000000001", 0.1, 1e-7]
    exact += ["123456789012345678.5", '"1.000000000000000001', 0, 0.30000000000000004]

    seen = service.echo(sent)

    assert seen["request"]["body"] == seen["result"]["body"] == exact


def test_each_kind_of_body_is_recorded_or_explained(service):
    form = "application/x-www-form-urlencoded"
    bodies = [
        (b"a=1&a=2&__proto__=x+y", form, {"body": {"a": ["1", "2"], "__proto__": "x y"}}),
        (b"null", "Application/JSON", {"body": None}),
        (b'{"a":', "application/json", {"text": '{"a":'}),
        (b"[1e999]", "application/json", {"text": "[1e999]"}),
        (b"[" * 31 + b"]" * 31, "application/json", {"text": "[" * 31 + "]" * 31}),
        (b"1", "text/plain", {"text": "1"}),
        (b"\xff\xfe", "text/plain", {"unrecorded": "a body that is not UTF-8"}),
        (b"--a--", "multipart/form-data; boundary=a", {"unrecorded": "an upload"}),
        (b"x" * 500_000, "text/plain", {"unrecorded": "a body that is too long"}),
    ]
    for content, kind, recorded in bodies:
        seen = service.echo(content, {"content-type": kind}, status=500)["request"]
        assert {key: seen[key] for key in seen.keys() & {"body", "text", "unrecorded"}} == recorded


def test_a_crash_that_is_too_long_is_shortened(service):
    service.client.post(
        "/echo?status=500", content=b"\x01" * 60_000, headers={"content-type": "a/b"}
    )
    seen = service.reported("an observation that is too long")

    assert (seen["request"]["path"], seen["result"]["status"]) == ("/echo", 500)


def raw_deflate(body):
    return zlib.compress(body, wbits=-15)


ENCODINGS = [
    ("gzip", gzip.compress),
    ("x-gzip", lambda body: gzip.compress(body[:5]) + gzip.compress(body[5:])),
    ("deflate", zlib.compress),
    ("deflate", raw_deflate),
    ("br", lambda body: brotli.compress(body, quality=4)),
    ("zstd", lambda body: zstd.compress(body[:5]) + zstd.compress(body[5:])),
    ("Deflate, identity,br", lambda body: brotli.compress(zlib.compress(body))),
]


@remembered
def node_reads_zstd():
    return b"function" in subprocess.check_output(["node", "-p", "typeof zlib.zstdDecompressSync"])


def both_ways(service, content, encoding):
    """What a crash says of a request and an answer with that body."""
    seen = service.echo(content, {"content-encoding": encoding}, encoding=encoding, status=500)
    asked, answered = (seen[part] for part in ("request", "result"))
    assert asked.get("body") == answered.get("body")
    assert asked.get("unrecorded") == answered.get("unrecorded")
    return asked.get("body") or asked.get("unrecorded")


@pytest.mark.parametrize(("encoding", "compress"), ENCODINGS, ids=[each for each, _ in ENCODINGS])
def test_a_compressed_body_is_read_within_bounds(service, name, encoding, compress):
    bodies = compress(BODY), compress(b" " * 100 * BODY_BYTES), compress(BODY)[:-4]
    whole, huge, cut = (both_ways(service, each, encoding) for each in bodies)

    if encoding == "zstd" and name in NODE and not node_reads_zstd():
        assert whole == "a body in zstd, which this runtime cannot read"
    else:
        assert (whole, huge) == ({"sku": "TEA"}, "a body that is too long")
        assert cut.startswith("a body that is not valid ")


def test_an_encoding_that_cannot_be_read_is_named(service):
    assert both_ways(service, BODY, "lzma") == "a body in lzma, which this runtime cannot read"
    assert both_ways(service, BODY, "gzip") == "a body that is not valid gzip"
    assert both_ways(service, BODY, "gzip," * 5) == "a body in too many encodings"


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


def hashed(who):
    return hmac.new(KEY.encode(), who.encode(), "sha256").hexdigest()[:32]


def test_the_caller_is_the_same_keyed_hash_everywhere(service):
    callers = [
        ({"authorization": f"Bearer {jwt(id=1, sub='zoë')}"}, "zoë"),
        ({"authorization": f"Token {jwt(sub=None, id=7)}"}, "7"),
        ({"authorization": f"JWT {jwt(userId=2**64 + 1)}"}, str(2**64 + 1)),
        ({"authorization": jwt(user_id="ann", uid="bob")}, "ann"),
        ({"cookie": f"csrftoken=1; auth={jwt(id={}, uid=0)}"}, "0"),
        ({"authorization": f"Bearer {jwt(id=True)}"}, jwt(id=True)),
        ({"authorization": "Bearer a.b.c"}, "a.b.c"),
        ({"authorization": "Basic Ym9iOm9sZA=="}, "bob"),
        ({"x-api-key": "k1", "cookie": "sid=s1"}, "k1"),
        ({"cookie": "theme=dark; XSRF-TOKEN=1; connect.sid=s=1"}, "s=1"),
        ({"x-forwarded-for": "::ffff:192.0.2.1, 10.0.0.1"}, "192.0.2.1"),
        ({}, "127.0.0.1"),
    ]
    found = [service.echo(headers=headers)["caller"] for headers, _ in callers]

    assert found == [hashed(who) for _, who in callers]


@pytest.mark.parametrize("kind", ["wsgi", "express5"])
def test_a_share_keeps_the_same_whole_callers_everywhere_and_every_crash(kind, tmp_path, cache):
    keys = [f"key-{number}" for number in range(30)]
    with services(tmp_path, cache, [kind], share=0.5) as found:
        for key in keys * 2:
            found[kind].client.post("/echo", headers={"x-api-key": key})
        for key in keys[:10]:
            found[kind].echo(headers={"x-api-key": key}, status=500)
        seen = [json.loads(line) for line in found[kind].lines()]

    def drawn(at):
        hour = int(datetime.fromisoformat(at).timestamp() // 3600)
        callers = map(hashed, keys)
        return [c for c in callers if hashlib.sha256(f"{c} {hour}".encode()).digest()[0] < 128]

    kept = [each for each in seen if each["result"]["status"] == 200]
    assert all(each["caller"] in drawn(each["at"]) for each in kept)
    if len({each["at"][:13] for each in seen}) == 1:  # the hour did not turn meanwhile
        assert sorted(each["caller"] for each in kept) == sorted(drawn(kept[0]["at"]) * 2)


# Each answers COUNT requests, with ENCODING as their encoding, and ends. If STAYS is set, it first
# waits until they are sent. Otherwise Node leaves them all to its exit.
SCRIPTS = {
    "python": """
import io, os, time, observer
observer.EVERY_S, observer.EXIT_S = 0.02, float(os.environ["EXIT_S"])
app = observer.WSGIMiddleware(lambda e, start: [start("200 OK", []), e["wsgi.input"].read()][1:])
for n in range(int(os.environ["COUNT"])):
    sent = {"HTTP_CONTENT_ENCODING": os.environ["ENCODING"], "wsgi.input": io.BytesIO(b"1")}
    list(app({"REQUEST_METHOD": "POST", **sent}, lambda *_: None))
while os.environ["STAYS"] and app.observer._waiting:
    time.sleep(0.01)
""",
    "node": """
const http = require("node:http");
const app = { handle: (req, res) => req.resume().on("end", () => res.end()) };
const observer = require("./fixwright.cjs").observe(app);
if (!process.env.STAYS) observer.flush = () => {};
const server = http.createServer((req, res) => app.handle(req, res));
server.listen(0, "127.0.0.1", async () => {
  const headers = { "content-encoding": process.env.ENCODING };
  const to = { host: "127.0.0.1", port: server.address().port, method: "POST", headers };
  for (let n = 0; n < process.env.COUNT; n++) {
    await new Promise((done) => http.request(to, (res) => res.resume().on("end", done)).end("1"));
  }
  while (process.env.STAYS && observer.waiting) await new Promise((go) => setTimeout(go, 10));
  server.close();
});
""",
}


@pytest.fixture(params=SCRIPTS)
def run(request, tmp_path):
    """Runs a copy of the middleware in a process of its own, and returns its log."""

    def running(url, count=1, encoding="identity", exit_s=30, stays=False):
        settings = {"FIXWRIGHT_OBSERVATIONS_URL": url, "FIXWRIGHT_OBSERVATIONS_TOKEN": "hush-hush"}
        env = {"COUNT": str(count), "ENCODING": encoding, "EXIT_S": str(exit_s), **settings}
        if request.param == "python":
            shutil.copy(middleware.__file__, tmp_path / "observer.py")
            command = [sys.executable, "-S", "-c"]
        else:
            require(shutil.which("node"), "node")
            quick = NODE_FILE.read_text().replace("EVERY_MS = 500", "EVERY_MS = 20")
            quick = quick.replace("EXIT_MS = 5000", f"EXIT_MS = {exit_s * 1000}")
            (tmp_path / "fixwright.cjs").write_text(quick)
            command = ["node", "-e"]
        env |= {"PATH": os.environ["PATH"], "STAYS": "yes" if stays else ""}
        command.append(SCRIPTS[request.param])
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, timeout=120)
        assert (done.returncode, b"hush" in done.stderr) == (0, False), done.stderr
        return done.stderr.decode()

    return running


@pytest.mark.parametrize("stays", [True, False])
@pytest.mark.parametrize("statuses", [[503, 429, 500, 202], [302]], ids=str)
def test_only_a_passing_fault_is_tried_again_even_as_the_process_ends(run, statuses, stays):
    posts = []

    def receive(method, path, headers, body):
        posts.append((method, path, headers["Authorization"], body))
        return Response({}, [*statuses, 200][len(posts) - 1], {"Location": "/signin"})

    with http_server(receive) as url:
        log = run(f"{url}/observations", stays=stays)

    assert (len(posts), len(set(posts))) == (len(statuses), 1)
    assert posts[0][:3] == ("POST", "/observations", "Bearer hush-hush")
    assert (f"the last for: HTTP Error {statuses[-1]}" in log) == (statuses[-1] != 202)


def test_a_batch_that_is_too_large_is_halved(run):
    ids = set()

    def receive(method, path, headers, body):
        if len(lines := body.splitlines()) > 2:
            return Response({}, 413)
        return ids.update(json.loads(line)["id"] for line in lines) or Response({}, 202)

    with http_server(receive) as url:
        assert run(url, count=6) == ""

    assert len(ids) == 6


def test_the_process_ends_though_the_receiver_hangs(run):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        log = run(f"http://127.0.0.1:{silent.getsockname()[1]}", exit_s=0.2)

    assert "1 observations could not be sent before the process ended." in log


def test_the_log_names_an_encoding_that_cannot_be_read(run):
    log = run("seen", encoding="lzma")

    assert "1 observations dropped so far, the last for: a body in lzma, which" in log


def test_a_file_that_cannot_be_written_is_only_logged(run):
    assert "no such file" in run("no-folder/seen").lower()
