"""The pacing function of a name."""

from stepwell.methods.orders import ramp_named

__all__ = ["ramp_named"]
