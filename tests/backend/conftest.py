import pytest
from fastapi.testclient import TestClient

from stepwell.backend.app import create_app


@pytest.fixture(scope="session")
def client_of():
    def client(installation, local=True):
        return TestClient(create_app(installation.services, local), base_url="http://localhost")

    return client


@pytest.fixture(scope="session")
def reader(studied, client_of):
    return client_of(studied)


@pytest.fixture(scope="session")
def api(reader):
    """Gets JSON from the finished study's server."""

    def get(path, **query):
        response = reader.get(f"/api{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    return get
