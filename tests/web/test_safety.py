"""What the server refuses by default, and its limits."""

import io
import json
import mimetypes
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from serving import ENDLESS, TOKEN, client_of, serving
from support import COOCDB
from systems import IS_WINDOWS

import coocdb
from coocdb.options.serve import ServeOptions
from coocdb.storage.user_sql.sandbox import Sandbox, StoppedError
from coocdb.web.pages import PAGES

DOCUMENTS = [{"id": "a", "text": "oil and gas", "year": 1}]
CHANGES = ["/api/add", "/api/add_files", "/api/remove"]
CHANGES += [f"/changes/{name}" for name in ("upload", "add", "discard", "remove", "embed")]


@pytest.fixture(scope="module")
def store():
    store = coocdb.open()
    store.add(DOCUMENTS)
    return store


@pytest.fixture(scope="module")
def client(store):
    with serving(store, max_rows=1000, allow_host=["corpus.test"]) as client:
        yield client


def refusal(answer, status):
    assert answer.status_code == status, answer.text
    return answer.json()["error"]


def test_every_request_needs_the_token_or_the_cookie_of_the_link(client):
    with client_of(client.base_url) as visitor:
        for path in ["/", "/status", "/suggestions?word=o", "/openapi.json", "/api/info"]:
            assert "token" in refusal(visitor.get(path), 401)
        refusal(visitor.post("/api/sql", json={"query": "SELECT 1"}), 401)
        refusal(visitor.get("/api/info", headers={"Authorization": "Bearer wrong"}), 401)
        refusal(visitor.get("/?token=wröng"), 401)
        link = visitor.get(f"/word?word=oil&token={TOKEN}")
        assert link.headers["location"] == "/word?word=oil"
        assert "HttpOnly" in link.headers["set-cookie"] and "lax" in link.headers["set-cookie"]
        assert visitor.get("/api/info").json()["documents"] == 1


def test_changes_need_the_option_and_even_in_public_the_token(client, store):
    for path in CHANGES:
        assert "--allow-changes" in refusal(client.post(path, json={"ids": ["a"]}), 403)
    with (
        serving(store, public=True, allow_changes=True) as owner,
        client_of(owner.base_url) as visitor,
    ):
        assert visitor.post("/api/sql", json={"query": "FROM counts"}).status_code == 200
        assert "upload.js" in owner.get("/").text and "upload.js" not in visitor.get("/").text
        for path in CHANGES:
            refusal(visitor.post(path, json={"ids": ["a"]}), 401)
            assert not visitor.post(f"{path}/", json={"ids": ["a"]}).is_success
    refusal(client.post("/api/sql", json={"query": "DELETE FROM _document_row"}), 400)
    assert store.info()["documents"] == 1


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "corpus.test", "Origin": "https://corpus.test"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
    ],
)
def test_host_and_origin_are_checked(client, headers, status):
    answer = client.get("/api/indexes", headers=headers)
    assert answer.status_code == status
    assert answer.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_parameter_that_takes_one_value_is_not_repeated(client):
    for address in [
        "/api/kwic?word=oil&word=gas",
        "/api/info?window=1&window=2",
        "/?index=&index=",
    ]:
        assert "takes one value" in refusal(client.get(address), 400)
    refusal(client.post("/api/sql?format=csv&format=json", json={"query": "SELECT 1"}), 400)
    assert len(client.get("/api/words?hide=oil&hide=gas").json()["rows"]) == 1
    assert client.get("/?is.year=1&is.year=2").status_code == 200


@pytest.mark.parametrize("passed_on", ["", "/user/ada"])
def test_every_address_starts_with_the_root_path(store, passed_on):
    with (
        serving(store, root_path="/user/ada/", allow_changes=True) as owner,
        client_of(owner.base_url) as visitor,
    ):
        link = visitor.get(f"{passed_on}/word?word=oil&token={TOKEN}")
        assert link.headers["location"] == "/user/ada/word?word=oil"
        assert "Path=/user/ada;" in link.headers["set-cookie"]
        visitor.cookies.clear()
        refusal(visitor.post(f"{passed_on}/api/remove", json={"ids": ["a"]}), 401)
        assert owner.get(f"{passed_on}/openapi.json").json()["servers"] == [{"url": "/user/ada"}]
        for path in [*(page.path for page in PAGES), "/changes/remove", "/changes/report", "/none"]:
            page = owner.get(f"{passed_on}{path}?word=oil&id=a", headers={"Accept": "text/html"})
            addresses = re.findall('(?:href|src|action|data-source)="(?!#)(.*?)"', page.text)
            assert addresses and all(each.startswith("/user/ada/") for each in addresses), path
    with pytest.raises(coocdb.OptionError, match="root_path"):
        ServeOptions(root_path="//other.test")


def test_scripts_have_their_type_whatever_the_windows_registry_says(store, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    assert mimetypes.guess_type("a.js")[0] == "text/plain"
    with serving(store) as client:
        kind = client.get("/static/explorer.js").headers["content-type"]
    assert kind.startswith("text/javascript")


def test_an_upload_needs_no_open_file_for_each_of_its_files(folder):
    resource = pytest.importorskip("resource")
    image = bytes(2**20 + 1)  # too large to be kept in memory, and quick to pass over
    files = [
        ("files", (f"{n}.zip", zipped({f"{n}.txt": "oil", "a.png": image}))) for n in range(70)
    ]
    limits, open_now = (
        resource.getrlimit(resource.RLIMIT_NOFILE),
        len(list(Path("/dev/fd").iterdir())),
    )
    with coocdb.open("s.duckdb") as store, serving(store, allow_changes=True) as client:
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_now + 50, limits[1]))
        try:
            answer = client.post("/api/add_files", files=files)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert answer.json().get("added") == 70, answer.text


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_an_upload_that_breaks_off_adds_nothing():
    part = '--b\r\nContent-Disposition: form-data; name="files"; filename="{}.txt"\r\n\r\noil\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    with serving(coocdb.open(), allow_changes=True) as client:
        answer = client.post(
            "/api/add_files", content=part.format(1) + part.format(2), headers=headers
        )
        assert "whole" in refusal(answer, 400)


def test_no_request_reads_or_writes_a_file(client, tmp_path):
    (file := tmp_path / "private.csv").write_text("word,context\nhunter2,oil\n")
    inner = f"(SELECT word FROM '{file}')"
    answers = [
        client.post("/api/sql", json={"query": f"FROM read_text('{file}')"}),
        client.post("/api/sql", json={"query": f"COPY counts TO '{tmp_path}/out.csv'"}),
        client.get("/api/pairs", params={"where": f"error({inner})"}),
        client.get("/api/collocates", params={"word": "oil", "group_by": inner}),
        client.get("/api/keywords", params={"where": "true", "against": f"error({inner})"}),
        client.get("/api/coherence", params={"topics": str(file)}),
        client.get("/sql", params={"query": inner, "download": "answer.csv"}),
        *(
            client.get("/api/pairs", params={name: str(file)})
            for name in ("stopwords", "vocabulary", "words_file", "out", "hide", "phrases")
        ),
    ]
    assert ["hunter2" in refusal(each, 400) for each in answers] == [False] * len(answers)
    assert list(tmp_path.iterdir()) == [file]
    operations = [
        o for p in client.get("/openapi.json").json()["paths"].values() for o in p.values()
    ]
    offered = {each["name"] for operation in operations for each in operation.get("parameters", ())}
    assert offered.isdisjoint(["paths", "relative_to", "scheduler", "memory", "synonyms"])


@pytest.mark.parametrize("view", ["duckdb_databases", "PG_settings", "pragma_database_list"])
def test_a_cte_does_not_open_the_view_of_its_name(client, view):
    query = f"FROM (WITH {view} AS (SELECT 1) SELECT 1), {view}"
    assert "has no table" in refusal(client.post("/api/sql", json={"query": query}), 400)


def test_rows_and_bodies_are_limited(client, store):
    def rows(count, **more):
        return client.post("/api/sql", json={"query": f"FROM range({count})", **more})

    assert len(rows(1000).json()["rows"]) == 1000
    assert len(rows(10**12, limit=5).json()["rows"]) == 5
    for answer in (rows(1001), rows(10**12), rows(10**12, limit=10**9)):
        assert "at most 1,000 rows" in refusal(answer, 400)
    assert "10 MB" in refusal(client.post("/api/sql", json={"query": " " * 10**7}), 413)
    with serving(store, allow_changes=True, max_upload=1) as owner:
        body = b'"oil"\n' * 200_000
        for sent in ({"content": body}, {"content": iter([body])}, {"files": {"files": body}}):
            path = "/api/add_files" if "files" in sent else "/api/add"
            assert "1 MB" in refusal(owner.post(path, **sent), 413)


@contextmanager
def expecting_a_stop(monkeypatch):
    has_stopped, applied = threading.Event(), Sandbox.applied

    @contextmanager
    def watched(sandbox):
        try:
            with applied(sandbox):
                yield
        except StoppedError:
            has_stopped.set()
            raise

    monkeypatch.setattr(Sandbox, "applied", watched)
    yield
    assert has_stopped.wait(30)


def test_a_query_is_stopped_when_its_time_is_up(store, monkeypatch):
    with serving(store, time_limit=0.3) as client, expecting_a_stop(monkeypatch):
        assert "after 0.3 s" in refusal(client.get("/api/pairs", params={"where": ENDLESS}), 503)


def test_a_query_is_stopped_when_its_client_leaves(store, monkeypatch):
    with serving(store, time_limit=1000) as client:
        with expecting_a_stop(monkeypatch), pytest.raises(httpx.ReadTimeout):
            client.post("/api/sql", json={"query": f"SELECT {ENDLESS}"}, timeout=0.5)
        assert client.get("/api/info").status_code == 200


def test_reads_go_on_during_a_change_which_is_undone_when_its_client_leaves(store, monkeypatch):
    body = json.dumps({"where": ENDLESS})
    with serving(store, allow_changes=True) as client:
        changer = HTTPConnection(client.base_url.host, client.base_url.port)
        with expecting_a_stop(monkeypatch), closing(changer):
            headers = {**client.headers, "content-type": "application/json"}
            changer.request("POST", "/api/remove", body, headers)
            while "progress" not in client.get("/status").json():
                pass
            assert client.get("/api/collocates?word=oil").json()["rows"]
        assert client.post("/api/remove", json={"ids": ["a"], "dry_run": True}).json()["removed"]


def test_the_command_serves_on_loopback_beside_other_processes(folder):
    command = [*COOCDB, "serve", "s.duckdb", "--port", "0", "--memory", "250MB", "--wait", "0.2"]
    environment = os.environ | {"COOCDB_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            link = httpx.URL(server.stdout.readline().strip())
            assert link.host == "127.0.0.1" and len(link.params["token"]) > 20
            with client_of(link.copy_with(query=None)) as client:
                assert "No documents yet" in client.get(link, follow_redirects=True).text
                with coocdb.open("s.duckdb") as store:
                    store.add(DOCUMENTS)
                with coocdb.open("s.duckdb") as store, store.transaction():
                    store.add(["coal"])
                    assert str(folder) not in refusal(client.get("/api/info"), 503)
                    assert "The store is busy" in client.get("/").text
                assert client.get("/api/info").json()["documents"] == 2
                if sys.platform == "linux" and os.cpu_count() <= 16:
                    huge = {"query": "SELECT len(range(4000000000 + i)) FROM range(1) AS t(i)"}
                    assert "memory" in refusal(client.post("/api/sql", json=huge), 400)
                    assert client.get("/api/info").status_code == 200
        finally:
            # Windows cannot send Ctrl-C to a single process.
            server.send_signal(signal.SIGTERM if IS_WINDOWS else signal.SIGINT)
    assert IS_WINDOWS or server.returncode == 0


def test_the_command_says_why_it_cannot_start(cli):
    Path("other.duckdb").write_text("no store")
    assert "other.duckdb" in cli("serve other.duckdb", status=1).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = f"serve s.duckdb --allow-changes --port {taken.getsockname()[1]}"
        assert "cannot listen on" in (error := cli(line, status=1).err)
        assert IS_WINDOWS or "in use" in error
