"""One sample: what the teacher makes of it, and the samples that are like it."""

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards_of_ids
from stepwell.backend.db.tables import Decision, Json
from stepwell.backend.review.queries import in_force
from stepwell.backend.scoring.selection import Selection, applying, selected
from stepwell.curriculum.scores import probabilities
from stepwell.curriculum.types import Array, Floats

MOST_CLASSES = 10
NEIGHBOURS = 12
CHUNK_ROWS = 1 << 14


def sample_view(session: Session, samples: Samples, index: int, selection: Selection) -> Json:
    sample = int(samples.data.ids[samples.checked(index)])
    order = selected(samples, applying(samples, selection)[0])
    place = int(np.argmax(order == index)) if index in order else None
    around = [None, *order[max(0, (place or 0) - 1) : (place or 0) + 2].tolist(), None]
    copies = samples.files.load(samples.dataset.extras["copies"])
    twins = np.flatnonzero(copies == copies[sample])
    return (
        samples.heading(session)
        | sample_facts(samples, index)
        | {
            "place": place,
            "total": len(order),
            "previous": None if place is None else around[around.index(index) - 1],
            "next": None if place is None else around[around.index(index) + 1],
            "duplicates": cards_of_ids(samples, twins[twins != sample][:NEIGHBOURS]),
            "neighbours": neighbours(samples, sample),
            "decision": decision_record(in_force(session, samples.dataset.id).get(sample)),
        }
    )


def sample_facts(samples: Samples, index: int) -> Json:
    label = int(samples.data.labels[index])
    facts: Json = {
        "index": index,
        "label": label,
        "file": samples.names[samples.data.ids[index]].decode(),
        "text": samples.texts[samples.data.ids[index]].decode() if samples.texts else None,
        "sharper": "previews" in samples.dataset.extras,
        "values": {name: column[index].item() for name, column in samples.columns.items()},
        "probabilities": [],
    }
    if samples.has_logits:
        shares = probabilities(samples.files.load(samples.result["logits"][samples.split])[index])
        top = np.argsort(-shares, kind="stable")[:MOST_CLASSES].tolist()
        shown = top if label in top else [*top[:-1], label]
        facts["probabilities"] = [{"label": c, "p": float(shares[c])} for c in shown]
    return facts


def decision_record(decision: Decision | None) -> Json | None:
    keys = ("id", "split", "action", "was", "label", "who", "created", "applied")
    return {key: getattr(decision, key) for key in keys} if decision else None


def neighbours(samples: Samples, sample: int, count: int = NEIGHBOURS) -> list[Json] | None:
    """The nearest samples of both splits by cosine similarity. None without embeddings."""
    if "embeddings" not in samples.result:
        return None
    similarity = _cosines(samples.files.load(samples.result["embeddings"]), sample)
    members = np.concatenate([samples.of_split(split).data.ids for split in ("train", "test")])
    members = members[members != sample]
    nearest = members[np.argsort(-similarity[members], kind="stable")[:count]]
    found = cards_of_ids(samples, nearest)
    return [card | {"similarity": float(similarity[card["id"]])} for card in found]


def _cosines(embeddings: Array, sample: int) -> Floats:
    query, parts = embeddings[sample].astype(np.float32), []
    for start in range(0, len(embeddings), CHUNK_ROWS):
        rows = embeddings[start : start + CHUNK_ROWS].astype(np.float32, copy=False)
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)) * np.linalg.norm(query)
        parts.append(np.einsum("ij,j->i", rows, query) / np.maximum(lengths, 1e-30))
    return np.concatenate(parts)
