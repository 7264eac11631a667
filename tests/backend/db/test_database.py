import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

from stepwell.backend.db.database import Database, Now
from stepwell.backend.db.tables import Table
from stepwell.errors import InputError


def test_the_migrations_make_exactly_the_tables(either):
    with either.services.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_a_database_from_a_newer_release_is_refused(either):
    with either.services.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(InputError, match="newer Stepwell"):
        either.services.database.migrate()


def test_commands_that_start_together_migrate_once(either):
    with ThreadPoolExecutor() as pool:
        ends = list(pool.map(lambda _: either.run("study", "show", 1, check=False), range(3)))
    assert {end.stderr for end in ends} == {"Error: There is no study 1.\n"}


def test_the_database_clock_is_seconds_since_1970(either):
    before = time.time()
    with either.services.database.read() as session:
        now = session.scalar(select(Now()))
    assert before - 0.01 <= now <= time.time() + 0.01


@pytest.mark.parametrize("url", ["mysql://host/name", "not a url"])
def test_other_databases_are_refused_by_the_settings_name(url):
    with pytest.raises(InputError, match="STEPWELL_DATABASE_URL"):
        Database(url)
