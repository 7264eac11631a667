import pytest
from fastapi.testclient import TestClient
from starlette.routing import Route

from stepwell.backend.app import create_app


@pytest.fixture(scope="session")
def client_of():
    """Its apps share the features' routers, which FastAPI takes longer to prepare than most
    tests take to run. A route finds its services through the request, so they hold no state."""
    routers = {}

    def client(installation, local=True):
        app = create_app(installation.services, local)
        for index, route in enumerate(app.routes):
            if not isinstance(route, Route):
                app.routes[index] = routers.setdefault(index, route)
        return TestClient(app, base_url="http://localhost")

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
