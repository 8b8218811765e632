"""The Node middleware in real frameworks. test_middleware_contract.py has what Python's shares."""

import gzip
import json
import os
import socket
import subprocess
from contextlib import suppress

import httpx
import pytest

from tests.support.loopback import Response, http_server
from tests.support.observed import node_project, node_services

EXPRESS = ["express4", "express4-last", "express5", "express5-last"]
COMPRESSING = [*EXPRESS, "fastify"]
ALL = [*COMPRESSING, "nest-express", "nest-fastify"]
CART, ROUTE = "/orgs/carts/carts/7", "POST /orgs/:org/carts/:id"


@pytest.fixture(scope="module")
def services(tmp_path_factory, cache):
    with node_services(node_project(tmp_path_factory.mktemp("shop"), cache), ALL) as found:
        yield found


@pytest.mark.parametrize("name", ALL)
def test_the_route_and_both_bodies_are_recorded_beside_a_parser_and_compression(services, name):
    headers = {"accept-encoding": "gzip"}
    answer, seen = services[name].ask("POST", CART, json={"n": "é"}, headers=headers)

    assert json.loads(gzip.decompress(answer) if name in COMPRESSING else answer) == {"n": "é"}
    assert (seen["operation"], seen["request"]["body"]) == (ROUTE, {"n": "é"})
    assert seen["result"] == {"status": 200, "body": {"n": "é"}}


@pytest.mark.parametrize("where", ["fail", "guard"])
@pytest.mark.parametrize("name", ALL)
def test_the_exception_and_the_route_are_reported_whoever_answers(services, name, where):
    _, seen = services[name].ask("POST", CART, {where: 1}, json={})

    raised, last = seen["exception"], seen["exception"]["frames"][-1]
    assert (seen["operation"], seen["result"]["status"]) == (ROUTE, 500)
    assert (raised["type"], raised["message"]) == ("RangeError", "no price")
    assert raised["cause"]["type"] == "TypeError"
    shop = services[name].file.with_name("node_shop.mjs")
    assert (last["path"], last["function"]) == (str(shop.resolve()), "price")
    assert shop.read_text().splitlines()[last["line"] - 1][last["column"] - 1 :].startswith("new R")
    assert "fixwright.cjs" not in json.dumps(raised)


@pytest.mark.parametrize("name", ALL)
def test_a_refusal_is_no_crash_and_a_path_with_no_route_has_no_ids(services, name):
    seen = [services[name].ask("GET", path)[1] for path in ("/refuse", "/v2/users/Ann7")]

    assert [
        (each["operation"], each["result"]["status"], "exception" in each) for each in seen
    ] == [
        ("GET /refuse", 403, False),
        ("GET /v2/users/{id}", 404, False),
    ]


@pytest.mark.parametrize("name", EXPRESS)
def test_each_router_and_mounted_app_of_express_gives_the_whole_route(services, name):
    routes = {
        "GET /orgs/a%20b/carts": "GET /orgs/:org/carts",
        "POST /orgs/orgs/carts/0": ROUTE,
        "POST /t/ann-eu/carts/7": "POST /t/:tenant-:region/carts/:id",
        "GET /orgs/ann/other/7": "GET /orgs/:org/other/{id}",
    }
    assert {each: services[name].ask(*each.split())[1]["operation"] for each in routes} == routes


@pytest.mark.parametrize("name", ["express4", "fastify"])
def test_a_stream_that_breaks_is_a_crash(services, name):
    with suppress(httpx.TransportError):
        services[name].client.get("/stream?broken")

    seen = services[name].reported("broken")
    assert (seen["result"], seen["exception"]["type"]) == ({"status": 200}, "RangeError")


def test_a_client_that_leaves_is_reported_only_if_its_request_then_fails(services):
    service = services["express5"]
    for status in (200, 500):
        with socket.create_connection(("127.0.0.1", service.client.base_url.port)) as client:
            client.sendall(b"POST /echo?left&ms=50&status=%d HTTP/1.1\r\nHost: a\r\n\r\n" % status)
            client.settimeout(0.01)
            with suppress(TimeoutError):
                client.recv(1)

    assert service.reported('"status":"500"')["result"] == {"status": 500}


def test_whatever_is_thrown_is_bounded_and_holds_no_credential(services):
    def raised(what):
        headers = {"authorization": "Bearer hush-hush-hush"}
        return services["express5"].ask("GET", "/throw", {"what": what}, headers=headers)[1][
            "exception"
        ]

    assert raised("text") == {"type": "Error", "message": "plain", "frames": []}
    assert len(raised("long")["message"]) == 4_000
    quoting = raised("quoting")
    assert quoting["message"].startswith("Bearer [Filtered]\n")
    assert quoting["frames"][-1]["path"].endswith("node_shop.mjs")


def test_an_error_that_a_handler_catches_is_taken_from_res_err(services):
    raised = services["express4"].ask("GET", "/caught")[1]["exception"]

    assert (raised["message"], raised["handled"]) == ("own", True)


@pytest.fixture
def project(tmp_path, cache):
    return node_project(tmp_path, cache)


def run(project, *arguments):
    """Returns the process, and what it had posted when it ended."""
    seen = {}

    def receive(method, path, headers, body):
        seen.update({each["id"]: each for each in map(json.loads, body.splitlines())})
        return Response({}, 202)

    with http_server(receive) as url:
        env = {"PATH": os.environ["PATH"], "FIXWRIGHT_OBSERVATIONS_URL": url}
        command = ["node", *arguments]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, timeout=120)
    return done, list(seen.values())


def test_an_exception_that_ends_the_process_is_reported_and_still_ends_it(project):
    script = """
        const app = require("express4")();
        require("./fixwright.cjs").observe(app);
        app.get("/pay/:n", async function pay() { await 0; null.price; });
        const server = app.listen(0, "127.0.0.1", () =>
          http.get(`http://127.0.0.1:${server.address().port}/pay/7`));
    """
    done, (seen,) = run(project, "-e", script)

    assert (done.returncode, b"TypeError" in done.stderr) == (1, True)
    assert (seen["operation"], seen["exception"]["type"]) == ("GET /pay/:n", "TypeError")


def test_options_choose_paths_and_callers_and_a_full_queue_passes_over_no_crash(project):
    script = """
        const app = require("fastify")();
        const caller = (request) => request.query.user.length;
        const observer = require("./fixwright.cjs").observe(app, { paths: "/a", caller });
        app.all("/*", (request, reply) => reply.code(Number(request.query.status ?? 200)).send({}));
        observer.sending = new Promise(() => {});  // as while the receiver hangs
        (async () => {
          for (let n = 0; n < 503; n++) await app.inject(`/a?user=${n % 2}`);
          await app.inject("/b/a?status=500");
          await app.inject({ method: "HEAD", url: "/a?status=500" });
          await app.inject("/a?status=500");
          process.exit();
        })();
    """
    done, (crash, *others) = run(project, "-e", script)

    assert (crash["result"], len(others)) == ({"status": 500, "body": {}}, 500)
    assert len({each["caller"] for each in others} - {crash["caller"]}) == 1
    assert b"3 observations dropped so far, the last for: a full queue" in done.stderr


def test_it_changes_nothing_with_no_address_and_only_warns_of_what_is_no_app(project):
    script = """
        const { observe } = require("./fixwright.cjs");
        observe({});
        delete process.env.FIXWRIGHT_OBSERVATIONS_URL;
        observe(new Proxy({}, { get: () => process.exit(1) }));
    """
    done, _ = run(project, "-e", script)

    assert (done.returncode, done.stderr.count(b"takes the app of Express")) == (0, 1)


@pytest.mark.slow
def test_nest_in_strict_typescript_reports_what_waits_when_a_signal_stops_it(project):
    source = """
        import { Controller, Get, Module } from "@nestjs/common";
        import { NestFactory } from "@nestjs/core";
        import { observe } from "./fixwright.cjs";

        @Controller("carts") class Carts { @Get(":id") one() { return { n: 1 }; } }
        @Module({ controllers: [Carts] }) class Shop {}

        const app = await NestFactory.create(Shop, { logger: false });
        observe(app, { share: 1 });
        await app.setGlobalPrefix("api").enableShutdownHooks().listen(0, "127.0.0.1");
        await fetch(`${await app.getUrl()}/api/carts/7`);
        process.kill(process.pid, "SIGTERM");
    """
    (project / "main.mts").write_text(source)
    flags = "--strict --allowJs --experimentalDecorators --skipLibCheck --module nodenext"
    built, _ = run(
        project, "node_modules/typescript/bin/tsc", *flags.split(), "--outDir", "dist", "main.mts"
    )
    assert built.returncode == 0, built.stdout

    _, (seen,) = run(project, "dist/main.mjs")
    assert (seen["operation"], seen["result"]["body"]) == ("GET /api/carts/:id", {"n": 1})
