"""Fixtures for every test. They import late, since GPU machines have no web packages."""

from contextlib import closing
from itertools import count

import pytest

from tests.support import programs

DATABASE_NUMBERS = count()


@pytest.fixture(scope="session")
def postgres_url():
    with programs.postgres() as url:
        yield url


@pytest.fixture
def redis():
    server = programs.Redis()
    server.start()
    yield server
    server.stop()


@pytest.fixture
def laptop(tmp_path):
    """An empty Stepwell with nothing set: SQLite, and no server."""
    from tests.support.installation import Installation

    with closing(Installation(tmp_path)) as installation:
        yield installation


@pytest.fixture
def team(tmp_path, postgres_url, redis):
    """An empty Stepwell on Postgres and Redis."""
    import psycopg

    from tests.support.installation import Installation

    name = f"test_{next(DATABASE_NUMBERS)}"
    with psycopg.connect(f"{postgres_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    urls = {"database_url": f"{postgres_url}/{name}", "broker_url": redis.url}
    with closing(Installation(tmp_path, **urls)) as installation:
        yield installation


@pytest.fixture(params=["laptop", "team"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def studied(tmp_path_factory):
    """A Stepwell with dataset 1 and the finished study 1. Tests only read it."""
    from tests.support.installation import Installation

    with closing(Installation(tmp_path_factory.mktemp("studied"))) as installation:
        installation.add_dataset()
        arms = ["baseline", "pacing", "curriculum", "anti-curriculum", "23451", "12345"]
        installation.launch(arms=arms, seeds=[0, 1, 2])
        installation.work_off()
        yield installation
