"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from prometheus_client import CollectorRegistry, generate_latest

from stepwell import __version__
from stepwell.backend import errors, static
from stepwell.backend import page_routes as routes
from stepwell.backend.access import authorise
from stepwell.backend.admin.metrics import Observer, QueueCollector
from stepwell.backend.auth import login_pages as doors
from stepwell.backend.auth import routes as people
from stepwell.backend.comparisons import routes as comparisons
from stepwell.backend.datasets import routes as datasets
from stepwell.backend.dependencies import Running, Server
from stepwell.backend.exports import routes as takeaways
from stepwell.backend.exports import share_routes as shares
from stepwell.backend.middleware import Guard
from stepwell.backend.permissions import ANYONE, allows
from stepwell.backend.queue.sweeper import Sweeper
from stepwell.backend.review import routes as review
from stepwell.backend.runs import routes as elsewhere
from stepwell.backend.scoring import routes as samples
from stepwell.backend.services import Services
from stepwell.backend.studies import routes as studies
from stepwell.backend.studies import task_routes as tasks
from stepwell.backend.studies.new_study import routes as new_study


def create_app(services: Services, local: bool = True) -> FastAPI:
    """`local` says that it will listen on loopback only."""
    sweeper, public_url = Sweeper(services), str(services.config.public_url or "")
    local, registry = local and not public_url, CollectorRegistry()
    registry.register(QueueCollector(services))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with sweeper:
            yield

    # FastAPI's own documentation pages load their scripts from another host.
    app = FastAPI(
        title="Stepwell", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None,
        dependencies=[Depends(authorise), Depends(errors.check_json), Depends(_wake_workers)],
    )  # fmt: skip
    app.state.server = Server(services, sweeper, local)
    for resource in (
        studies,
        takeaways,
        elsewhere,
        comparisons,
        datasets,
        samples,
        review,
        tasks,
        people,
        shares,
    ):
        app.include_router(resource.router, prefix="/api")
    for pages in (new_study, routes, doors, static):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", static.static_files())
    app.get("/healthz")(healthz)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    errors.explain_failures(app)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Guard, local=local, public_url=public_url)
    app.add_middleware(Observer, registry=registry)
    return app


@allows(ANYONE)
async def healthz() -> dict[str, str]:
    return {"status": "ok", "version": __version__}


async def _wake_workers(request: Request, server: Running) -> AsyncIterator[None]:
    """After any change."""
    yield
    if request.method != "GET":
        server.sweeper.nudge()
