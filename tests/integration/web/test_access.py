import socket
import stat
import time

import httpx
import pytest

from harness import eventually
from harness.broker import free_ports
from shadow.web.access import SESSION_SECONDS, access_for
from tests.support.dashboard import PAGES, dashboard
from tests.support.project import label

TOKEN = "a-token-of-decent-length"
LABELS = [label(1, 3)]


@pytest.mark.parametrize(("server", "named"), [({"host": "192.0.2.1"}, "needs a token"), ({"token": "short"}, "16")])
def test_it_refuses_to_start_beyond_loopback_without_a_proper_token(unmigrated, server, named):
    unmigrated.configure({"server": server})
    assert named in unmigrated.run("serve", code=2).err


def test_a_port_that_is_taken_is_named_without_ending_shadow_up(unmigrated):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "server.port" in unmigrated.run("serve", "--port", taken.getsockname()[1], code=1).err


def test_on_loopback_reading_is_open_but_not_to_other_sites_or_names_and_writing_is_not(project):
    with dashboard(project) as client:
        assert stat.S_IMODE((project.folder / ".shadow/server-token").stat().st_mode) == 0o600
        for host in ("localhost:8050", "127.0.0.1", "[::1]:8050"):
            assert client.get("/api/status", headers={"host": host}).status_code == 200
        for host in ("rebound.example", "localhost.rebound.example:8050", "127.0.0.1.rebound.example", ""):
            assert client.get("/api/status", headers={"host": host}).status_code == 421
        for site in ("cross-site", "same-site"):
            for use, status in (("empty", 403), ("iframe", 403), ("script", 403), ("document", 200)):
                assert (
                    client.get("/health", headers={"sec-fetch-site": site, "sec-fetch-dest": use}).status_code == status
                )
        assert client.get("/api/status", headers={"origin": "http://other.example"}).status_code == 403
        for wrong in ({}, {"authorization": "Bearer "}, {"authorization": f"Bearer {TOKEN}"}):
            assert client.post("/api/labels", json=LABELS, headers=wrong).status_code == 401
        assert project.count("label_events") == 0
        assert client.post("/api/labels", json=LABELS, headers=client.token).status_code == 200


def test_with_a_token_everything_but_the_probes_needs_it_and_a_cookie_writes_only_from_our_pages(project):
    project.configure({"server": {"token": TOKEN}})
    with dashboard(project) as client:
        for path in (*PAGES[:-1], "/reports/weekly/2026-01-01", "/drift/2026-01-01"):
            assert client.get(path).headers["location"].startswith("/sign-in?")
        for path in ("/metrics", "/api/report", "/api/openapi.json", "/healthz/..%2Fmetrics"):
            assert client.get(path).status_code == 401
        assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        assert client.post("/sign-in", data={"token": "wrong"}).status_code == 401
        for back, goes in (("/health?a=1", "/health?a=1"), ("//other.example", "/"), ("/\\other.example", "/")):
            signed = client.post("/sign-in", data={"token": TOKEN, "next": back})
            assert signed.headers["location"] == goes
        assert "httponly" in signed.headers["set-cookie"].lower()
        assert TOKEN not in signed.headers["set-cookie"]
        assert client.get("/metrics").status_code == 200
        for origin, status in ((None, 401), ("null", 403), ("http://127.0.0.1:1", 403), ("http://127.0.0.1", 200)):
            assert (
                client.post("/api/labels", json=LABELS, headers={"origin": origin} if origin else {}).status_code
                == status
            )
        copy = {"cookie": signed.headers["set-cookie"].partition(";")[0]}
        assert client.get("/metrics", headers=copy).status_code == 200
        client.post("/sign-out", headers={"origin": "http://127.0.0.1"})
        assert client.get("/metrics", headers=copy).status_code == 401


def test_a_session_ends_with_time_or_with_the_token_and_cannot_be_made_up(unmigrated):
    (file := unmigrated.folder / "token").write_text(TOKEN)
    unmigrated.configure({"server": {"token": {"file": str(file)}}})
    access, now = access_for(unmigrated.settings), time.time()
    cookie = access.sign_in(now)
    assert access.session(cookie, now)
    assert not access.session(cookie, now + SESSION_SECONDS + 1)
    assert not any(access.session(each, now) for each in ("", "9" + cookie, "x.y", "é"))
    file.write_text(TOKEN + "2")
    assert not access.session(cookie, now)


def test_it_waits_for_its_database_and_readiness_follows_postgres_and_the_consumer(unmigrated, postgres):
    project, (port,) = unmigrated, free_ports(1)
    name = project.sql("SELECT current_database()")[0][0]

    def database(reachable):
        with postgres.connect() as connection:
            connection.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {reachable}")
            if not reachable:
                connection.exec_driver_sql(
                    f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
                )

    project.run("migrate")
    database(False)
    server = project.spawn("serve", "--port", port)
    eventually(lambda: "Trying again" in (project.folder / "spawned.log").read_text())
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
        assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/", "/health")] == [
            200,
            503,
            503,
            200,
        ]
        database(True)
        eventually(lambda: client.get("/readyz").json() == {"postgres": "ok", "kafka": "not in use"})
        project.sql("INSERT INTO shadow.heartbeats VALUES ('consumer', 'a', now() - interval '1 minute')")
        assert [client.get(path).status_code for path in ("/readyz", "/readyz?only=postgres")] == [503, 200]
        assert all("Kafka is out of reach" in client.get(path).text for path in ("/", "/health"))
        database(False)
        assert client.get("/readyz").json()["postgres"] == "out of reach"
        assert client.get("/metrics").status_code == 503
    server.terminate()
    assert server.wait() == 0
    assert "Traceback" not in (project.folder / "spawned.log").read_text()
