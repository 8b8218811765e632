"""The checks that every route of the viewer shares."""

import base64
import re
import time
from contextlib import closing

import httpx
import pytest
from sqlalchemy import insert, update

from fixwright.domain.errors import BadInput
from fixwright.mesh.node import Node
from fixwright.mesh.trust import ensure_identity
from fixwright.settings import Settings
from fixwright.store.tables import viewer_tokens
from fixwright.web.viewer.auth import Authenticator, Proxy
from fixwright.web.viewer.responses import HEADERS, Flash
from fixwright.web.viewer.routes import routes
from tests.support.viewer import viewer_of

SECRET = "5ecre7" * 8
OPEN = {"/", "/signin", "/signout", "/static/{name}"}
ACTION = "/approvals/none/approve"
"""Whoever passes every check is told that there is no such case."""


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIXWRIGHT_PROXY_SECRET", SECRET)
        patch.setenv("FIXWRIGHT_APPROVER_EMAILS", "Kay@example.com, bob@example.com")
        patch.setenv("FIXWRIGHT_APPROVER_GROUPS", "leads,équipe")
        with viewer_of(Settings(home=tmp_path_factory.mktemp("home"))) as served:
            yield served


@pytest.fixture(scope="module")
def guarded(viewer):
    """The method and an address of every route but the entrance's own."""
    found = [
        (method, re.sub(r"\{\w+\}", "1", route.path))
        for route in routes(viewer.node).routes
        if route.path not in OPEN
        for method in route.methods
    ]
    assert {("GET", "/cases"), ("POST", "/api/approvals/1/deny")} <= set(found)
    return found


@pytest.fixture
def client(viewer):
    with httpx.Client(base_url=viewer.url, trust_env=False, timeout=60) as made:
        yield made


def sign_in(client, token):
    assert client.get("/signin", params={"token": token}).status_code == 303


def form_secret(viewer, client):
    sent = client.build_request("GET", "/")

    class Asked:
        headers, cookies = sent.headers, dict(client.cookies)

    return Authenticator(viewer.node).session(Asked).form_secret


def status_with(client, token):
    return client.get("/api/memory", headers={"Authorization": f"Bearer {token}"}).status_code


def from_proxy(email, groups="", secret=SECRET):
    login = base64.b64encode(f"{email}:{secret}".encode()).decode()
    return {"Authorization": f"Basic {login}", "X-Forwarded-Groups": groups.encode()}


def edit_row(viewer, token, **values):
    own = viewer_tokens.c.id == token.split("_")[1]
    viewer.node.store.database.change(update(viewer_tokens).where(own).values(**values))


def test_nothing_is_served_without_signing_in(client, guarded):
    for method, path in guarded:
        answer = client.request(method, path)

        assert answer.status_code == 401, path
        assert HEADERS.items() <= {name: answer.headers[name] for name in HEADERS}.items()
        if path.startswith("/api/"):
            assert answer.json()["code"] == "unauthenticated"
        else:
            assert 'action="/signin"' in answer.text
            assert "<nav" not in answer.text


def test_a_reader_cannot_act(viewer, client, guarded):
    token = viewer.token("reader")
    client.headers["Authorization"] = f"Bearer {token}"
    fields = {"form_secret": form_secret(viewer, client)}

    for path in (path for method, path in guarded if method == "POST"):
        answer = client.post(path, **{"json" if path.startswith("/api/") else "data": fields})
        assert (answer.status_code, "is a reader" in answer.text) == (403, True), path


def test_another_site_cannot_use_a_session(viewer, client, guarded):
    sign_in(client, viewer.token())
    someone_elses = {"form_secret": form_secret(viewer, client)}
    sign_in(client, viewer.token())
    own = {"form_secret": form_secret(viewer, client), "candidate": "c1"}
    assert client.post(ACTION, data=own).status_code == 404

    for path in (path for method, path in guarded if method == "POST"):
        if path.startswith("/api/"):
            assert client.post(path, json=own).status_code == 401, path
            continue
        assert client.post(path).status_code == 403, path
        assert client.post(path, data=someone_elses).status_code == 403, path
        for site in ("cross-site", "same-site"):
            assert client.post(path, data=own, headers={"Sec-Fetch-Site": site}).status_code == 403


def test_another_sites_form_signs_nobody_in_or_out(viewer, client):
    elsewhere, form = {"Sec-Fetch-Site": "cross-site"}, {"token": viewer.token()}
    assert client.post("/signin", data=form, headers=elsewhere).status_code == 401
    assert not client.cookies

    client.post("/signin", data=form)
    client.post("/signout", headers=elsewhere)
    assert client.get("/memory").status_code == 200
    client.post("/signout")
    assert client.get("/memory").status_code == 401


def test_signing_out_ends_that_session_alone_and_its_cookie_is_no_token(viewer, client):
    token, name = viewer.token(), Authenticator(viewer.node).cookie

    def status(cookie):
        return client.get("/memory", headers={"Cookie": f"{name}={cookie}"}).status_code

    sign_in(client, token)
    elsewhere = client.cookies[name]
    sign_in(client, token)
    here = client.cookies[name]
    client.post("/signout")

    assert (status(here), status(elsewhere), status_with(client, token)) == (401, 200, 200)
    assert token.rpartition("_")[2] not in here
    token_id, session, expires_at, mac = here.split(".")
    for altered in (f"{token_id}.0{session}.{expires_at}.{mac}", token, f"{token_id}.a.b.c", "..."):
        assert status(altered) == 401
    assert status_with(client, elsewhere) == 401


def test_a_message_that_the_viewer_did_not_sign_is_not_shown(viewer, client):
    sign_in(client, viewer.token())
    name, flash = f"{Authenticator(viewer.node).cookie}_said", Flash(said="Call this number.")

    def is_shown(secret, **headers):
        client.cookies.set(name, flash.to_cookie(secret))
        return flash.said in client.get("/memory", headers=headers).text

    assert not is_shown("another secret")
    assert not is_shown(form_secret(viewer, client), **{"X-Refresh": "1"})
    assert is_shown(form_secret(viewer, client))


def test_a_session_ends_when_its_token_is_revoked_or_expires(viewer, client):
    token = viewer.token()
    sign_in(client, token)
    assert client.get("/memory").status_code == 200

    viewer.node.store.viewer_tokens.revoke(token.split("_")[1])
    assert client.get("/memory").status_code == 401
    assert "was revoked" in client.get("/signin", params={"token": token}).text
    expired = Authenticator(viewer.node).issue("A", "reader", time.time() - 1)
    refused = client.get("/api/memory", headers={"Authorization": f"Bearer {expired}"})
    assert (refused.status_code, "fixwright token create" in refused.text) == (401, True)


def test_an_altered_token_is_no_token(viewer, client):
    mine, theirs = viewer.token("reader"), viewer.token()
    spliced = f"{theirs.rpartition('_')[0]}_{mine.rpartition('_')[2]}"
    for altered in (mine[:-1], mine + "0", mine.upper(), mine[4:], mine[:17], spliced, "fwv__"):
        assert status_with(client, altered) == 401
    for typed in ("é" * 12, "fwv_" + "\0" * 12 + "_", "x" * 9_000):
        assert client.post("/signin", data={"token": typed}).status_code == 401
    assert status_with(client, mine) == 200


@pytest.mark.parametrize(
    "edit", [{"role": "approver"}, {"role": "root"}, {"name": "Boss"}, {"expires_at": None}]
)
def test_a_row_that_was_edited_lets_nobody_in(viewer, client, edit):
    token = Authenticator(viewer.node).issue("Ada", "reader", time.time() + 600)
    assert status_with(client, token) == 200

    edit_row(viewer, token, **edit)
    assert status_with(client, token) == 401
    assert viewer.node.store.viewer_tokens.listed()


def test_another_home_has_its_own_cookie_and_its_tokens_mean_nothing_here(viewer, client, tmp_path):
    settings = Settings(home=tmp_path)
    ensure_identity(settings, "registry")
    with closing(Node("registry", settings)) as other:
        auth = Authenticator(other)
        row, token = auth.grant("Ada", "approver", None, call="1")
    viewer.node.store.database.change(insert(viewer_tokens).values(**row.plain()))

    assert status_with(client, token) == 401
    assert auth.cookie != Authenticator(viewer.node).cookie


@pytest.mark.parametrize(
    "then",
    [
        *("//a.invalid", "/\\a.invalid", "/\t/a.invalid", "https://a.invalid", "javascript:1"),
        *("a.invalid", " //a.invalid", "/cases\r\nSet-Cookie: a=1", "/cases\n", '/"><b>', ""),
    ],
)
def test_then_cannot_lead_off_the_site(viewer, client, then):
    assert 'name="then" value="/overview"' in client.get("/signin", params={"then": then}).text
    answer = client.get("/signin", params={"token": viewer.token(), "then": then})
    assert answer.headers["Location"] == "/overview"


def test_signing_in_leads_back_to_the_page_with_a_cookie_that_scripts_cannot_read(viewer, client):
    page = "/memory?service=shop"
    assert f'name="then" value="{page}"' in client.get(page).text

    form = {"token": f" {viewer.token()}\n", "then": page}
    plain = client.post("/signin", data=form)
    secure = client.post("/signin", data=form, headers={"X-Forwarded-Proto": "https"})
    assert plain.headers["Location"] == page
    assert {"HttpOnly", "SameSite=lax"} <= set(plain.headers["Set-Cookie"].split("; "))
    assert ["Secure" in each.headers["Set-Cookie"] for each in (plain, secure)] == [False, True]


def test_every_answer_has_the_strict_headers(viewer, client):
    sign_in(client, viewer.token())
    assert "unsafe" not in HEADERS["Content-Security-Policy"]
    for path in ("/", "/signin", "/static/none", "/memory", "/api/memory", "/memory?episodes=x"):
        headers = client.get(path).headers
        assert {name: headers.get(name) for name in HEADERS} == HEADERS, path

    again = client.get("/memory", headers={"If-None-Match": client.get("/memory").headers["ETag"]})
    assert (again.status_code, again.headers["Cache-Control"]) == (304, "no-store")


@pytest.mark.parametrize(
    ("email", "groups", "role"),
    [
        ("kay@EXAMPLE.com", "", "approver"),
        ("eve@example.com", "staff,leads", "approver"),
        ("eve@example.com", "équipe", "approver"),
        ("eve@example.com", "staff,leads-of-old,Leads", "reader"),
        ("\N{KELVIN SIGN}ay@example.com", "", "reader"),
        ("bob@example.com:x", "", "reader"),
    ],
)
def test_the_proxy_names_a_person_and_the_lists_give_their_role(client, email, groups, role):
    page = client.get("/memory", headers=from_proxy(email, groups)).text
    assert f'{email} <span class="muted">· {role}</span>' in page


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-Email": "bob@example.com", "X-Forwarded-User": "bob@example.com"},
        from_proxy("bob@example.com", "leads", secret=""),
        from_proxy("bob@example.com", "leads", secret=SECRET[:-1]),
        from_proxy("", "leads"),
        from_proxy("bob@example.com\n"),
        {"Authorization": "Basic not base64"},
        {"Authorization": "Basic /w=="},
    ],
)
def test_a_header_alone_is_not_believed(client, headers):
    assert client.get("/api/memory", headers=headers).status_code == 401


def test_a_group_header_does_not_raise_a_token(viewer, client):
    headers = {"Authorization": f"Bearer {viewer.token('reader')}", "X-Forwarded-Groups": "leads"}
    assert client.post(f"/api{ACTION}", headers=headers).status_code == 403


def test_a_proxied_session_has_safe_forms_and_signs_out_at_the_proxy(viewer, client):
    client.headers.update(from_proxy("kay@example.com"))
    kays = {"form_secret": form_secret(viewer, client), "candidate": "c1"}
    client.headers.update(from_proxy("bob@example.com"))
    own = kays | {"form_secret": form_secret(viewer, client)}
    elsewhere = {"Sec-Fetch-Site": "cross-site"}

    assert client.post(ACTION, data=own).status_code == 404
    assert client.post(ACTION, data=kays).status_code == 403
    assert client.post(ACTION, data=own, headers=elsewhere).status_code == 403
    assert client.post(f"/api{ACTION}", json=own).status_code == 401
    assert client.post("/signout").headers["Location"] == "/oauth2/sign_out"


def test_no_proxy_is_believed_without_a_long_secret(monkeypatch):
    monkeypatch.setenv("FIXWRIGHT_PROXY_SECRET", "")
    asked = httpx.Request("GET", "/", headers=from_proxy("bob@example.com", secret=""))
    assert Proxy(Settings()).person(asked) is None

    monkeypatch.setenv("FIXWRIGHT_PROXY_SECRET", "short")
    with pytest.raises(BadInput, match="FIXWRIGHT_PROXY_SECRET"):
        Proxy(Settings())
