"""How fast observations are checked against an OpenAPI file and across requests.

    python benchmarks/checks.py [--observations N] [--callers N] [--postgresql URL]

The service has 40 kinds of item with 5 operations each, so 200, and three checks for each kind. It
is correct, but for one kind whose list still shows what was deleted. A list has 5 items. `triage`
reads a file. `posted`, as the middleware does, and `feed` run until all is stored and checked, with
each component a process of its own. The second size has ten times the callers and their items.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import httpx
import psutil
import yaml
from measure import peak_mib, print_table
from rig import Json, Model, arguments, feed, installation, plan, serving

from fixwright.domain.instants import instant

KINDS = [f"things{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(40)]
LISTED, KEPT, BATCH = 5, 20, 1_000
FIXWRIGHT = Path(sys.executable).with_name("fixwright")
WAYS = "triage", "posted", "feed"
START, A_SECOND = 1_790_000_000, 1_000
COMPONENTS = "evidence", "assessment", "source", "publication", "workspace", "repair", "review"
GIVES_UP = plan(conclusion="needs_human", reason="A person should look.")


def openapi() -> Json:
    def answer(status: int, schema: Json) -> Json:
        content = {"application/json": {"schema": schema}}
        return {"responses": {str(status): {"description": "", "content": content}}}

    paths, schemas = {}, {}
    for kind in KINDS:
        fields = {
            "id": {"type": "integer"},
            "title": {"type": "string", "maxLength": 200},
            "done": {"type": "boolean"},
            "created": {"type": "string", "format": "date-time"},
            "owner": {"type": "object", "properties": {"name": {"type": "string"}}},
        }
        schemas[kind] = {"type": "object", "required": [*fields], "properties": fields}
        one = {"$ref": f"#/components/schemas/{kind}"}
        many = {"type": "object", "properties": {"data": {"type": "array", "items": one}}}
        gone = {"responses": {"204": {"description": ""}}}
        paths[f"/{kind}"] = {"get": answer(200, many), "post": answer(201, one)}
        paths[f"/{kind}/{{id}}"] = {
            "get": answer(200, one),
            "put": answer(200, one),
            "delete": gone,
        }
    about = {"openapi": "3.1.0", "info": {"title": "Things", "version": "1"}}
    return {**about, "paths": paths, "components": {"schemas": schemas}}


def checks() -> Iterator[Json]:
    for kind in KINDS:
        post, put = f"POST /{kind}", f"PUT /{kind}/{{id}}"
        shown = dict.fromkeys((f"GET /{kind}/{{id}}", post, put), "result.body")
        everywhere = {"id": "id", "shown": shown | {f"GET /{kind}": "result.body.data.*"}}
        fields = {"fields": ["title", "done"]}
        for expect, after, more in (
            ("read_back", [post, put], everywhere | fields),
            ("gone", [f"DELETE /{kind}/{{id}}"], everywhere),
            ("unchanged", [put], {"id": "id", "shown": shown} | fields),
        ):
            yield {"name": f"{kind}-{expect}", "expect": expect, "after": after, **more}


def traffic(count: int, callers: int) -> Iterator[str]:
    """Each caller keeps to two kinds. Seven requests in ten are reads."""
    chance = random.Random(0)
    owned = defaultdict[tuple[int, str], list[Json]](list)
    deleted = set[int]()
    for number in range(count):
        caller, roll, at = (
            chance.randrange(callers),
            chance.random(),
            instant(START + number / A_SECOND),
        )
        kind = KINDS[(caller + chance.randrange(2)) % len(KINDS)]
        items = owned[caller, kind]
        live = [each for each in items if each["id"] not in deleted]
        item = chance.choice(live) if live else {}
        sent: Json = {"title": f"Something to do, number {number}", "done": roll < 0.2}
        method, path, status, body = "GET", f"/{kind}/{item.get('id')}", 200, item
        if roll < 0.12 or not live:
            body = {"id": number, **sent, "created": at, "owner": {"name": f"user {caller}"}}
            method, path, status = "POST", f"/{kind}", 201
            items[:] = [*items[1 - KEPT :], body]
        elif roll < 0.24:
            method = "PUT"
            item.update(sent)
        elif roll < 0.3:
            method, status = "DELETE", 204
            deleted.add(item["id"])
        elif roll < 0.6:
            path, body = f"/{kind}", {"data": (items if kind == KINDS[0] else live)[-LISTED:]}
        request = {"method": method, "path": path} | ({"body": sent} if method[0] == "P" else {})
        yield json.dumps(
            {
                "id": f"o-{number}",
                "at": at,
                "duration_ms": 0.5,
                "revision": "serving",
                "caller": f"{caller:032x}",
                "operation": f"{method} /{kind}" + ("/:id" if path.count("/") > 1 else ""),
                "request": request,
                "result": {"status": status} | ({} if status == 204 else {"body": body}),
            }
        )


def profile() -> Json:
    return {
        "version": 1,
        "service": "shop",
        "contract": {"openapi": "api.json"},
        "checks": [*checks()],
    }


def by_triage(lines: list[str]) -> tuple[float, int, float]:
    """Seconds, flagged observations and MiB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "api.json").write_text(json.dumps(openapi()))
        (folder / "fixwright.yaml").write_text(yaml.safe_dump(profile()))
        (folder / "seen.jsonl").write_text("\n".join(lines))
        command = [FIXWRIGHT, "triage", "seen.jsonl", "--json"]
        began, peak = time.perf_counter(), 0.0
        with (
            (folder / "report").open("w") as out,
            subprocess.Popen(command, cwd=folder, stdout=out) as run,
        ):
            while run.poll() is None:
                peak = max(peak, peak_mib(psutil.Process(run.pid)))
                time.sleep(0.05)
        took = time.perf_counter() - began
        return took, json.loads((folder / "report").read_text())["violating"], peak


def by_service(lines: list[str], postgresql: str | None, way: str) -> tuple[float, int, float]:
    with (
        serving(feed(len(lines), lines.__getitem__)) as url,
        installation(postgresql, Model(lambda _: GIVES_UP)) as here,
    ):
        observations = here.store.observations
        evidence = {"poll_s": 1, **({"feed": url} if way == "feed" else {})}
        here.maintain({"api.json": json.dumps(openapi())}, profile() | {"evidence": evidence})
        observations.pause("shop", True)
        here.serve("registry")
        here.serve(*COMPONENTS, "coordinator")
        command = [FIXWRIGHT, "token", "create", "shop", "--role", "observer", "--json"]
        made = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

        observations.pause("shop", False)
        began = time.perf_counter()
        if way == "posted":
            address = httpx.URL(made["dsn"]).copy_with(userinfo=b"", path="/observations")
            with httpx.Client(
                headers={"Authorization": f"Bearer {made['token']}"}, timeout=60
            ) as client:
                for start in range(0, len(lines), BATCH):
                    client.post(
                        address, content="\n".join(lines[start : start + BATCH])
                    ).raise_for_status()
        here.until(lambda: observations.feed("shop").checked_through == len(lines))
        took = time.perf_counter() - began
        time.sleep(15)  # the last failures are held for 12 polls
        flagged = next(
            each.total for each in observations.tallies("shop") if each.name == "flagged"
        )
        return took, flagged, peak_mib(dict(here.processes)["coordinator"])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--observations", type=int, default=200_000, metavar="N")
    parser.add_argument("--callers", type=int, default=2_000, metavar="N")
    parser.add_argument("--only", choices=WAYS)
    given = parser.parse_args()

    def rows() -> Iterator[list[object]]:
        for callers in (given.callers, 10 * given.callers):
            lines = list(traffic(given.observations, callers))
            for way in [given.only] if given.only else WAYS:
                took, flagged, mib = (
                    by_triage(lines)
                    if way == "triage"
                    else by_service(lines, given.postgresql, way)
                )
                yield [
                    way,
                    f"{callers:,}",
                    f"{len(lines):,}",
                    f"{len(lines) / took:,.0f}",
                    flagged,
                    f"{mib:.0f}",
                ]

    print_table(["through", "callers", "observations", "a second", "flagged", "MiB"], rows())


if __name__ == "__main__":
    main()
