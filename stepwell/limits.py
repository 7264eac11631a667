"""The sizes past which Stepwell refuses work."""

from dataclasses import dataclass

from stepwell.errors import InputError


@dataclass(frozen=True)
class Limits:
    """Each is set by the environment variable of its name, such as STEPWELL_MAX_SAMPLES."""

    max_samples: int = 5_000_000
    max_classes: int = 25_000
    max_image_pixels: int = 100_000_000
    max_upload_bytes: int = 20 * 10**9
    max_unpacked_bytes: int = 100 * 10**9
    max_runs: int = 2_000

    def check(self, name: str, amount: int, what: str) -> None:
        """Refuse an `amount` of `what` that is past the limit called `name`."""
        limit: int = getattr(self, name)
        if amount > limit:
            raise InputError(
                f"{amount:,} {what} is past the limit of {limit:,} (STEPWELL_{name.upper()})."
            )
