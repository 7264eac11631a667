"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from prometheus_client import CollectorRegistry, generate_latest

from stepwell import __version__
from stepwell.backend import failures
from stepwell.backend.access import authorise
from stepwell.backend.api import (
    comparisons,
    datasets,
    elsewhere,
    people,
    review,
    samples,
    shares,
    studies,
    takeaways,
    tasks,
)
from stepwell.backend.api.context import Running, Server
from stepwell.backend.guard import Guard
from stepwell.backend.jobs.sweeper import Sweeper
from stepwell.backend.monitoring import Observer, QueueCollector
from stepwell.backend.pages import assets, doors, new_study, routes
from stepwell.backend.permissions import ANYONE, allows
from stepwell.backend.services import Services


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
        dependencies=[Depends(authorise), Depends(failures.check_json), Depends(_wake_workers)],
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
    for pages in (new_study, routes, doors, assets):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", assets.static_files())
    app.get("/healthz")(healthz)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    failures.explain_failures(app)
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
