"""With files in a bucket, a transfer is made only when it is needed, and holds up nothing else."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from s3fs import S3FileSystem
from sqlalchemy import text

from stepwell.backend.db.tables import Dataset
from stepwell.backend.queue.sweeper import Sweeper
from tests.support.installation import TINY, Installation, clothes
from tests.support.logged import log
from tests.support.programs import until
from tests.support.shapes import STUDY

DATA = clothes(60, 20)
NOISY = TINY | {"arms": ["baseline"], "data": {"noise": 0.2}}


@pytest.fixture
def server(tmp_path, postgres, bucket):
    """Its datasets were added on another machine, so it has none of their files."""
    urls = {"database_url": postgres.new_database(), "storage_url": bucket.new_url()}
    with closing(Installation(tmp_path, **urls, home=tmp_path / "other")) as other:
        other.add_dataset(arrays=DATA)
        other.add_questions()
    with closing(Installation(tmp_path, **urls)) as own:
        yield own


def before_each(monkeypatch, operations, act):
    call = S3FileSystem._call_s3

    async def watched(self, operation, *arguments, **options):
        if operation in operations:
            act(operation, options)
        return await call(self, operation, *arguments, **options)

    monkeypatch.setattr(S3FileSystem, "_call_s3", watched)


def test_no_action_fetches_pixels_or_transfers_inside_a_write(server, client_of, monkeypatch):
    database, client, inside, transfers = server.services.database, client_of(server), [], []
    writing = text(
        "SELECT count(*) FROM pg_locks JOIN pg_database ON database = oid WHERE datname = "
        "current_database() AND (locktype = 'advisory' OR mode = 'RowExclusiveLock')"
    )

    def note(operation, options):
        transfers.append(operation)
        with database.read() as session:
            inside.extend([operation] * session.scalar(writing))

    before_each(monkeypatch, ("get_object", "put_object", "delete_object"), note)
    for path, body in (
        ("/datasets/1/decisions", {"index": 1, "action": "exclude"}),
        ("/datasets/1/versions", {}),
        ("/datasets/2/changed-priors", {}),
        ("/datasets/1/scorings", {"teacher": TINY["teacher"]}),
        ("/studies/preview", NOISY),
        ("/studies", NOISY),
        ("/studies", STUDY),
        ("/studies/1/seeds", {"count": 1}),
        ("/studies/1/retry", {}),
    ):
        client.post(f"/api{path}", json=body).raise_for_status()
    log(client, 1, "mine", 0, DATA["test_labels"]).raise_for_status()
    assert not any(each.get("broken") for each in client.get("/api/datasets").json()["datasets"])
    with database.read() as session:
        pixels = {session.get_one(Dataset, number).snapshot.value.inputs for number in (1, 2)}
    assert not pixels & {*server.services.files.local_cache().listing()}
    assert {"get_object", "put_object"} <= {*transfers} and inside == []


def test_a_slow_fetch_neither_ends_its_page_nor_holds_up_another_datasets(
    server, client_of, monkeypatch
):
    client, files = client_of(server), server.services.files
    with server.services.database.read() as session:
        labels = session.get_one(Dataset, 1).snapshot.value.labels
        assert session.scalar(text("SHOW idle_in_transaction_session_timeout")) == "0"
    with server.services.database.write() as session:
        assert session.scalar(text("SHOW idle_in_transaction_session_timeout")) == "1min"
    local, fetching, arrived = type(files).local, threading.Event(), threading.Event()

    def slowly(self, name):
        if name == labels:
            fetching.set()
            arrived.wait()
        return local(self, name)

    monkeypatch.setattr(type(files), "local", slowly)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.get, "/datasets/1")
        fetching.wait()
        try:
            assert pool.submit(client.get, "/datasets/2").result(120).status_code == 200
        finally:
            arrived.set()
    assert slow.result().status_code == 200


def test_a_refused_delete_is_reported_and_tried_again(server, bucket, client_of, monkeypatch):
    files, client = server.services.files, client_of(server)
    every, call = {*files.listing()}, S3FileSystem._call_s3

    async def refusing(self, operation, *arguments, **options):
        """As S3 answers a key that lacks s3:DeleteObject."""
        if operation == "delete_objects":
            keys = options["Delete"]["Objects"]
            return {"Errors": [key | {"Code": "AccessDenied"} for key in keys]}
        if operation == "delete_object":
            raise PermissionError("Access Denied")
        return await call(self, operation, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(S3FileSystem, "_call_s3", refusing)
        patch.setattr("stepwell.backend.storage.cleanup.RETRY_SECONDS", 0, raising=False)
        reply = client.delete("/api/datasets/1")
        assert reply.status_code == 503 and "did not remove its files" in reply.text
        with Sweeper(server.services) as sweeper:
            assert "Access Denied" in until(lambda: sweeper.errors.get("storage"))
    assert {*files.listing()} == every
    client.delete("/api/datasets/2")
    with Sweeper(server.services) as sweeper:
        until(lambda: not files.listing() and "storage" not in sweeper.errors)
