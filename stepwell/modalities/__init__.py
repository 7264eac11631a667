"""The modalities: the kinds of data that a dataset can hold. Each owns all that differs.

Other code asks a modality what to do, and never which one it is. A modality has three files, each
found by its name: one here, which loads no torch, one in `worker/modalities`, and its macros in
`frontend/templates/modalities`.
"""

from stepwell.arrays.snapshot import Snapshot
from stepwell.modalities.base import Modality
from stepwell.modalities.images import Images
from stepwell.modalities.questions import Questions
from stepwell.modalities.texts import Texts

MODALITIES: dict[str, Modality] = {each.name: each for each in (Images(), Questions(), Texts())}
DEFAULT = next(iter(MODALITIES.values()))


def modality_of(snapshot: Snapshot) -> Modality:
    return MODALITIES[snapshot.kind]


def modality_of_model(model: str) -> Modality:
    """A name that no modality claims, such as a plug-in's, is the default modality's."""
    return next((each for each in MODALITIES.values() if each.has_model(model)), DEFAULT)


def modality_of_subject(subject: str) -> Modality:
    """The first modality whose studies can have this subject."""
    return next(each for each in MODALITIES.values() if subject in each.subjects)
