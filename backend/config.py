"""Settings from the environment. With none set, everything lives under one folder."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from stepwell.errors import FieldError
from stepwell.limits import Limits


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STEPWELL_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("stepwell"))
    database_url: str | None = None
    broker_url: str | None = None
    storage_url: str | None = None
    public_url: HttpUrl | None = None
    """Where people reach the server, if that is through a proxy."""
    log_format: Literal["text", "json"] = "text"
    import_roots: str = ""
    """Folders, separated as in PATH, that the dashboard may import from."""
    lease_seconds: PositiveFloat = 30
    checkpoint_seconds: float = Field(10, ge=0)
    cuda_graphs: bool = False
    """Off until `python -m benchmarks.gpu` has shown on a card that it changes no number."""
    max_samples: PositiveInt = Limits.max_samples
    max_classes: PositiveInt = Limits.max_classes
    max_image_pixels: PositiveInt = Limits.max_image_pixels
    max_upload_bytes: PositiveInt = Limits.max_upload_bytes
    max_unpacked_bytes: PositiveInt = Limits.max_unpacked_bytes
    max_runs: PositiveInt = Limits.max_runs

    @property
    def limits(self) -> Limits:
        return Limits(**{f.name: getattr(self, f.name) for f in fields(Limits)})

    @property
    def folder(self) -> Path:
        return self.home.expanduser().resolve()

    def roots(self, local: bool) -> list[str] | None:
        """Where the dashboard may import from. None is anywhere: for a server with no login."""
        listed = [root for root in self.import_roots.split(os.pathsep) if root]
        return None if local and not listed else [str(Path(root).resolve()) for root in listed]

    @property
    def heartbeat_seconds(self) -> float:
        """How often leases are renewed and the queue is swept."""
        return min(1.0, self.lease_seconds / 5)


def read_config() -> Config:
    try:
        return Config()
    except ValidationError as error:
        found = {f"STEPWELL_{str(e['loc'][0]).upper()}": e["msg"] for e in error.errors()}
        raise FieldError(found) from error
