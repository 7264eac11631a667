"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, Request
from fastapi.middleware.gzip import GZipMiddleware

from stepwell import __version__
from stepwell.backend import failures
from stepwell.backend.api import comparisons, datasets, review, samples, studies, takeaways, tasks
from stepwell.backend.api.context import Running, Server
from stepwell.backend.guard import Guard
from stepwell.backend.jobs.sweeper import Sweeper
from stepwell.backend.pages import assets, new_study, routes
from stepwell.backend.services import Services


def create_app(services: Services, local: bool = True) -> FastAPI:
    """`local` says that it will listen on loopback only."""
    sweeper = Sweeper(services)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with sweeper:
            yield

    # FastAPI's own documentation pages load their scripts from another host.
    app = FastAPI(
        title="Stepwell", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None,
        dependencies=[Depends(_wake_workers_after_a_change)],
    )  # fmt: skip
    app.state.server = Server(services, sweeper, local)
    for resource in (studies, takeaways, comparisons, datasets, samples, review, tasks):
        app.include_router(resource.router, prefix="/api")
    for pages in (new_study, routes, assets):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", assets.static_files())
    app.get("/healthz")(healthz)
    failures.explain_failures(app)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Guard, local=local)
    return app


async def healthz() -> dict[str, str]:
    return {"status": "ok", "version": __version__}


async def _wake_workers_after_a_change(request: Request, server: Running) -> AsyncIterator[None]:
    yield
    if request.method != "GET":
        server.sweeper.nudge()
