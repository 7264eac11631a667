"""Every route, as a stranger, a link's holder, a viewer, a member and an admin."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from tests.support.shapes import STUDY
from tests.support.team import PASSWORD, enrol

OPEN = {
    "GET /healthz", "GET /login", "POST /api/login", "GET /join/{secret}", "GET /openapi.json",
    "POST /api/join/{secret}", "GET /shared/{token}", "GET /plotly-{version}.min.js",
    "GET /report.js",
}  # fmt: skip
ADMINS = re.compile(r"/people|/invitations")
OWN_ACCOUNT = re.compile(r"/account|/logout")
ORIGIN = {"Origin": "http://localhost"}


def least_role(route):
    if route in OPEN:
        return 0
    if ADMINS.search(route):
        return 3
    reads = route.startswith("GET") and not route.endswith("/shares")
    return 1 if reads or OWN_ACCOUNT.search(route) else 2


def sign_in(client, name, password=PASSWORD):
    return client.post("/api/login", json={"name": name, "password": password})


def test_each_route_gives_each_role_exactly_what_it_allows(laptop, studied, client_of):
    laptop.copy_of(studied)
    client = client_of(laptop, local=False)
    people = [enrol(laptop, role, role) for role in ("viewer", "member", "admin")]
    shared = client.post("/api/shares", json={"kind": "study", "id": 1}, headers=people[1])
    token = shared.json()["link"].rpartition("/")[2]
    holder = {"Authorization": f"Bearer {token}"}, {"Cookie": f"stepwell_session={token}"} | ORIGIN
    askers = [(0, {}), *((0, headers) for headers in holder), *enumerate(people, 1)]
    routes = [
        f"{method} {route.path}"
        for route in iter_route_contexts(client.app.routes)
        for method in (route.methods or set()) - {"HEAD"}
    ]
    assert len(routes) > 80 and {*routes} >= OPEN
    wrong = []
    for route in routes:
        method, path = re.sub(r"\{\w+\}", "999", route).split()
        for rank, headers in askers:
            reply = client.request(method, path, headers=headers, follow_redirects=False)
            refused = reply.status_code in (401, 403) or "/login" in reply.headers.get(
                "location", ""
            )
            if route != "POST /api/login" and refused != (rank < least_role(route)):
                wrong.append((route, rank, reply.status_code))
            assert reply.status_code < 500, route
    assert wrong == []
    assert client.get(f"/shared/{token}").status_code == 200


def test_loopback_needs_no_login_until_it_has_an_account_or_a_public_address(laptop, client_of):
    client = client_of(laptop)
    assert client.get("/api/studies").status_code == 200
    assert client_of(laptop, local=False).get("/api/studies").status_code == 401
    laptop.run("user", "add", "Admin", typed=PASSWORD + "\n")
    assert client.get("/studies/1?cell=2").url.query == b"next=%2Fstudies%2F1%3Fcell%3D2"
    assert sign_in(client, " ADMIN").status_code == 204
    assert client.get("/api/account").json()["role"] == "admin"


def test_behind_a_proxy_the_cookie_is_secure_and_links_are_public(laptop, client_of):
    laptop.settings["public_url"] = "https://stepwell.example"
    client = client_of(laptop)
    assert client.get("/api/studies").status_code == 401
    admin = enrol(laptop, "admin", "admin") | {"Origin": "https://stepwell.example"}
    cookie = sign_in(client, "admin").headers["set-cookie"]
    assert all(flag in cookie for flag in ("Secure", "HttpOnly", "SameSite=lax"))
    link = client.post("/api/invitations", headers=admin).json()["secret"]
    assert link.startswith("https://stepwell.example/join/")


def test_a_cookie_changes_nothing_without_this_sites_origin(laptop, client_of):
    enrol(laptop, "member", "member")
    sign_in(client := client_of(laptop), "member")
    for headers, status in [({}, 403), ({"Origin": "http://else.example"}, 403), (ORIGIN, 201)]:
        reply = client.post("/api/account/tokens", json={"name": "a"}, headers=headers)
        assert reply.status_code == status
    assert client.post("/api/login", content=b" " * 5_000_000).status_code == 413


@pytest.mark.parametrize(
    "then", ["//else.example", "https://else.example", "/\\else.example", "/\t/a"]
)
def test_signing_in_leads_only_to_this_site(reader, then):
    page = reader.get("/login", params={"next": then}).text
    assert re.search(r'data-then="(/|/%[^"]*)"', page)


def test_attempts_are_limited_and_no_secret_is_stored(either, client_of):
    token, client = enrol(either, "member", "member")["Authorization"].split()[1], client_of(either)
    assert sign_in(client, "member").status_code == 204
    secrets = [token, PASSWORD, client.cookies["stepwell_session"]]
    assert [sign_in(client, "member", "guess").status_code for _ in range(6)] == [401] * 5 + [429]
    assert sign_in(client, "member").status_code == 429
    with either.services.database.engine.connect() as connection:
        rows = [
            connection.exec_driver_sql(f"SELECT * FROM {t}").all() for t in ("users", "credentials")
        ]
    stored = str([list(row) for table in rows for row in table])
    assert "$argon2id$" in stored
    assert not any(secret in stored for secret in secrets)


def test_an_invitation_works_once_and_an_admin_can_reset_or_disable_the_account(either, client_of):
    admin, client = enrol(either, "admin", "admin"), client_of(either)

    def join(password=PASSWORD, **invited):
        link = client.post("/api/invitations", json=invited, headers=admin).json()["secret"]
        path, body = link.replace("/join", "/api/join"), {"name": "Viewer", "password": password}
        assert client.post(path, json=body | {"password": "short"}).status_code == 422
        assert [client.post(path, json=body).status_code for _ in range(2)] == [204, 404]
        return {"Cookie": f"stepwell_session={client.cookies['stepwell_session']}"}

    first, second = join(role="viewer"), join("another password", user=2)
    assert client.get("/api/account", headers=first).status_code == 401
    assert client.get("/api/account", headers=second).json()["role"] == "viewer"
    client.patch("/api/people/2", json={"disabled": True}, headers=admin)
    assert client.get("/api/account", headers=second).status_code == 401
    assert sign_in(client, "viewer", "another password").status_code == 401
    assert "no admin" in client.patch("/api/people/1", json={"role": "member"}, headers=admin).text
    assert client.delete("/api/account/tokens/1", headers=admin).status_code == 204
    assert client.get("/api/account", headers=admin).status_code == 401


def test_members_reach_only_the_folders_that_the_operator_lists(laptop, client_of):
    laptop.settings["import_roots"] = str(listed := laptop.folder / "listed")
    laptop.add_questions()
    client = client_of(laptop)
    client.headers.update(enrol(laptop, "member", "member"))
    for weights, status in [(listed / "a", 201), ("some/name", 201), (listed / ".." / "b", 422)]:
        study = STUDY | {"student": {"model": "lxmert", "weights": str(weights)}}
        assert client.post("/api/studies", json=study).status_code == status


@pytest.mark.parametrize("change", [{"disabled": True}, {"role": "member"}])
def test_an_admins_links_end_with_their_rights(laptop, client_of, change):
    stays, goes = enrol(laptop, "stays", "admin"), enrol(laptop, "goes", "admin")
    client = client_of(laptop)
    links = [
        client.post("/api/invitations", json=invited, headers=author).json()["secret"]
        for author, invited in [(goes, {"role": "admin"}), (goes, {"user": 1}), (stays, {})]
    ]
    listed = client.get("/api/people", headers=stays).json()["invitations"]
    assert [each["author"] for each in listed] == ["goes", "goes", "stays"]
    client.patch("/api/people/2", json=change, headers=stays)
    client.patch("/api/people/2", json={"disabled": False, "role": "admin"}, headers=stays)
    body = {"name": "back", "password": PASSWORD}
    joined = [client.post(link.replace("/join", "/api/join"), json=body) for link in links]
    assert [reply.status_code for reply in joined] == [404, 404, 204]


def test_a_reset_offers_to_revoke_tokens_and_an_admins_reset_does(laptop, client_of):
    admin, client = enrol(laptop, "admin", "admin"), client_of(laptop)
    own, linked, typed = (enrol(laptop, name, "member") for name in ("own", "linked", "typed"))

    def works(token):
        return client.get("/api/account", headers=token).status_code == 200

    assert "Also revoke my 1 API token" in client.get("/account", headers=own).text
    change = {"current": PASSWORD, "password": PASSWORD}
    assert client.post("/api/account/password", json=change, headers=own).status_code == 204
    assert works(own)
    client.post("/api/account/password", json=change | {"revoke_tokens": True}, headers=own)
    link = client.post("/api/invitations", json={"user": 3}, headers=admin).json()["secret"]
    client.post(link.replace("/join", "/api/join"), json={"password": PASSWORD})
    assert "revoked: 1" in laptop.run("user", "password", "typed", typed=PASSWORD).stdout
    assert [works(token) for token in (admin, own, linked, typed)] == [True, False, False, False]


def test_an_ended_session_is_told_to_sign_in_and_a_script_about_its_token(laptop, client_of):
    enrol(laptop, "member", "member")
    client = client_of(laptop)
    said = client.post("/api/studies", headers=ORIGIN).json()["error"]
    assert "session has ended" in said and "Bearer" not in said
    assert "Bearer" in client.post("/api/studies").json()["error"]
    assert "revoked" in client.get("/api/studies", headers={"Authorization": "Bearer old"}).text
