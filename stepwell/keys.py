"""Keys: equal work has an equal key, whatever it is called and whoever asks for it."""

import hashlib
import json


def key_of(**parts: object) -> str:
    """A hash of JSON-like parts that does not depend on the order of any mapping."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()
