"""`replay.app` against real frameworks, in the sandbox."""

import pytest

from fixwright.domain.errors import Refusal
from fixwright.domain.privacy import Masker
from fixwright.gate import verify
from fixwright.gate.replay import answers_of, replay
from fixwright.search import search_for_repair
from tests.search.services import traffic
from tests.support.projects import environment_for, observed, profile_of, tree_of

SHOP = """
    def answer(name, query, kind, text):
        if name == "raise":
            raise KeyError(name)
        print("an open line", end="")
        return {"name": name, "query": query, "kind": kind, "text": text}


    def area(box):
        return {"area": box["width"] + box["depth"]}
"""
BARE_WSGI = """
    import json
    import shop

    def application(environ, start_response):
        name = environ["PATH_INFO"].encode("latin-1").decode()[1:]
        text = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])).decode()
        kind = environ.get("CONTENT_TYPE", "")
        said = shop.answer(name, environ["QUERY_STRING"], kind, text)
        start_response("200 OK", [("Content-Type", "application/json")])
        yield json.dumps(shop.area(json.loads(text)) if name == "area" else said).encode()
"""
FLASK = """
    from flask import Flask, request
    import shop

    def create():
        app = Flask(__name__)
        app.post("/area", endpoint="area")(lambda: shop.area(request.json))

        @app.route("/<name>", methods=["GET", "POST"])
        def other(name):
            query, kind = request.query_string.decode(), request.content_type or ""
            return shop.answer(name, query, kind, request.get_data(as_text=True))

        return app
"""
STARLETTE = """
    from contextlib import asynccontextmanager
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route
    import shop

    @asynccontextmanager
    async def lifespan(app):
        yield {"shop": shop}

    async def any_path(request):
        shop, name = request.state.shop, request.path_params["name"]
        if name == "area":
            return JSONResponse(shop.area(await request.json()))
        query = request.scope["query_string"].decode()
        kind = request.headers.get("content-type", "")
        return JSONResponse(shop.answer(name, query, kind, (await request.body()).decode()))

    routes = [Route("/{name}", any_path, methods=["GET", "POST"])]
    application = Starlette(routes=routes, lifespan=lifespan)
"""
DJANGO = """
    import json, os
    from django.core.wsgi import get_wsgi_application
    from django.http import JsonResponse
    from django.urls import path
    import shop

    def any_path(request, name):
        if name == "area":
            return JsonResponse(shop.area(json.loads(request.body)))
        query, kind = request.META["QUERY_STRING"], request.META.get("CONTENT_TYPE", "")
        return JsonResponse(shop.answer(name, query, kind, request.body.decode()))

    urlpatterns = [path("<name>", any_path)]
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
    application = get_wsgi_application()
"""
DJANGO_PROJECT = {
    "settings.py": """
        SECRET_KEY, ROOT_URLCONF = "x", "web"
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop"}}
    """,
    "manage.py": """
        import os
        from django.core.management import execute_from_command_line

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        execute_from_command_line()
    """,
    "tests/__init__.py": "",
}
OLD_TEST = """
    import unittest
    import shop

    class Boxes(unittest.TestCase):
        def test_a_square(self):
            self.assertEqual(shop.area({"width": 2, "depth": 2}), {"area": 4})
"""
APPS = {
    "wsgi": ("web:application", {"web.py": BARE_WSGI}),
    "flask": ("web:create()", {"web.py": FLASK, "requirements.txt": "flask"}),
    "starlette": ("web:application", {"web.py": STARLETTE, "requirements.txt": "starlette"}),
    "django": (
        "web:application",
        {"web.py": DJANGO, "requirements.txt": "django<6\n", **DJANGO_PROJECT},
    ),
}
FORM = "application/x-www-form-urlencoded"
AREA = {"result.body.area": "request.body.width * request.body.depth"}


def service(kind, cache, app=None):
    name, files = APPS[kind]
    tree = tree_of({"shop.py": SHOP, "tests/test_shop.py": OLD_TEST, **files})
    profile = profile_of(
        replay={"app": app or name},
        rules=[{"name": "area", "expect": AREA}],
        limits={"search_s": 600},
    )
    return environment_for(tree, profile, cache), tree, profile


def results(opened, *requests):
    sent = [observed(f"n{n}", request, {}) for n, request in enumerate(requests)]
    return list(replay(*opened, sent).values())


def echoed(name, query="", kind="", text=""):
    return {"status": 200, "body": {"name": name, "query": query, "kind": kind, "text": text}}


@pytest.mark.parametrize(
    "kind", ["wsgi", *(pytest.param(kind, marks=pytest.mark.slow) for kind in list(APPS)[1:])]
)
def test_the_app_is_asked_what_the_middleware_recorded(cache, kind):
    post = {"method": "POST", "path": "/x"}

    assert results(
        service(kind, cache),
        {"method": "GET", "path": "/größe 1?", "query": {"a": ["1", "2"], "b": "é &"}},
        {"method": "GET", "path": "/raise"},
        post | {"body": {"n": [1]}},
        post | {"body": {"a": "1 2"}, "headers": {"content-type": FORM}},
        post | {"text": "{é", "headers": {"content-type": "application/json"}},
    ) == [
        echoed("größe 1?", "a=1&a=2&b=%C3%A9+%26"),
        {"status": 500},
        echoed("x", kind="application/json", text='{"n": [1]}'),
        echoed("x", kind=FORM, text="a=1+2"),
        echoed("x", kind="application/json", text="{é"),
    ]


@pytest.mark.parametrize(
    "kind", ["wsgi", *(pytest.param(kind, marks=pytest.mark.slow) for kind in list(APPS)[1:])]
)
def test_the_exception_behind_a_500_is_reported_with_its_own_request(cache, kind):
    paths = ["/x", "/raise", None, "/y"]
    sent = [observed(str(p), {"method": "GET", "path": p} if p else {}, {}) for p in paths]

    before, crash, partial, after = answers_of(*service(kind, cache), sent)[0].values()

    assert (before.exception, after.exception, partial.result) == (None, None, {})
    raised, last = crash.exception, crash.exception.frames[-1]
    assert (crash.status, raised.name, raised.message) == (500, "KeyError", "'raise'")
    assert (last.path.endswith("/shop.py"), last.function, last.line) == (True, "answer", 3)


@pytest.mark.parametrize(
    ("app", "request_", "said"),
    [
        ("shop:area", {"method": "GET", "path": "/"}, "shop:area is not an app"),
        ("wbe:application", {"method": "GET", "path": "/"}, "No module named 'wbe'"),
        (
            "web:application",
            {"sku": "A"},
            "There is no request.method or request.path",
        ),
    ],
)
def test_a_replay_that_cannot_mean_anything_fails_and_says_why(cache, app, request_, said):
    opened = service("wsgi", cache, app)

    with pytest.raises(Refusal) as failure:
        results(opened, request_)

    assert said in failure.value.shown(Masker.without_source(opened[2], []))


@pytest.mark.slow
@pytest.mark.parametrize("kind", APPS)
def test_the_search_writes_a_test_that_needs_no_driver(cache, kind):
    environment, tree, profile = service(kind, cache)
    boxes = [{"width": 2, "depth": 2}, {"width": 3, "depth": 5}]
    seen = traffic(
        environment, tree, profile, [{"method": "POST", "path": "/area", "body": b} for b in boxes]
    )

    found = search_for_repair(environment, tree, profile, seen)

    test = found.test.replace
    assert 'assert result["body"]["area"] == 15' in test
    assert "fixwright" not in test
    report = verify(environment, tree, found.applied_to(tree), profile, seen, str)
    assert (report.verdict, len(report.fail_to_pass)) == ("verified", 1)
