"""Groups of samples with identical pixels, within and across splits."""

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards_of_ids
from stepwell.backend.db.tables import Json

GROUPS_A_PAGE = 30
MOST_OF_A_GROUP = 8


def duplicates_view(session: Session, samples: Samples, page: int) -> Json:
    """Groups that cross the splits come first, then those with more than one label."""
    train, test = (samples.of_split(split).data for split in ("train", "test"))
    ids, labels = np.concatenate([train.ids, test.ids]), np.concatenate([train.labels, test.labels])
    copies = samples.files.load(samples.dataset.extras["copies"])
    group, length = copies[ids], len(copies)
    sizes = np.bincount(group, minlength=length)
    in_train = np.bincount(copies[train.ids], minlength=length)
    across = (in_train > 0) & (in_train < sizes)
    some_label = np.zeros(length, dtype=labels.dtype)
    some_label[group] = labels
    conflicting = np.bincount(group[labels != some_label[group]], minlength=length) > 0
    groups = np.flatnonzero(sizes > 1)
    groups = groups[np.lexsort((~conflicting[groups], ~across[groups]))]
    return samples.heading(session) | {
        "count": len(groups),
        "across": int(across.sum()),
        "conflicting": int(conflicting.sum()),
        "page": page,
        "more": len(groups) > (page + 1) * GROUPS_A_PAGE,
        "groups": [
            {"size": int(sizes[one]), "across": bool(across[one])}
            | {"conflicting": bool(conflicting[one])}
            | {"samples": cards_of_ids(samples, ids[group == one][:MOST_OF_A_GROUP])}
            for one in groups[page * GROUPS_A_PAGE :][:GROUPS_A_PAGE]
        ],
    }
