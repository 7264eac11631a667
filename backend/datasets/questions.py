"""What only a VQA dataset has: its Questions pages, and a split with changed priors."""

import re

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import IN_DISTRIBUTION, Snapshot
from stepwell.backend.datasets.queries import add_version
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.schemas import QuestionDetail, QuestionList
from stepwell.backend.datasets.thumbnails import cards
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset
from stepwell.backend.services import Services
from stepwell.backend.storage.locks import locked_files
from stepwell.curriculum.answers import ANSWER_TYPES, changed_priors, normalised
from stepwell.curriculum.injection import held_out
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Array
from stepwell.errors import InputError
from stepwell.modalities.questions import QuestionReader

PAGE = 48
IN_DISTRIBUTION_SHARE = 0.1


def questions_view(
    session: Session, samples: Samples, label: int | None, answer: str, words: str, page: int
) -> QuestionList:
    reader, ids = _reader(samples), samples.data.ids
    passing = np.ones(len(ids), dtype=bool) if label is None else samples.data.labels == label
    if answer.strip():
        wanted = reader.answer_names.matching(rb"\A%b\Z" % _escape(normalised(answer)))
        passing &= np.isin(reader.targets(samples.data), wanted)
    if words.strip():
        passing &= np.isin(ids, reader.questions.matching(_escape(words.strip())))
    indices = np.flatnonzero(passing)
    return {
        **samples.heading(session),
        "filters": {"label": label, "answer": answer, "words": words},
        "total": len(indices),
        "samples": cards(samples, indices[page * PAGE :][:PAGE]),
        "page": page,
        "more": len(indices) > (page + 1) * PAGE,
    }


def question_view(session: Session, samples: Samples, index: int) -> QuestionDetail:
    reader, ids = _reader(samples), samples.data.ids
    samples.check_index(index)
    sample, images = ids[index], reader["image"]
    same = np.flatnonzero((images[ids] == images[sample]) & (images[sample] >= 0))
    return {
        **samples.heading(session),
        "sample": cards(samples, [index])[0],
        "file": samples.names[sample].decode(),
        "answer_type": ANSWER_TYPES[reader["answer_type"][sample]],
        "previous": index - 1 if index else None,
        "next": index + 1 if index + 1 < len(ids) else None,
        "same_image": cards(samples, same[same != index][:PAGE]),
    }


def change_priors(services: Services, dataset_id: int, name: str | None) -> Dataset:
    """A new dataset of all the old one's questions. It shares their images and features."""
    with services.database.read() as session:
        old = get(session, Dataset, dataset_id)
    answers = _reader(Samples(services.files, old, "train", None))["answer"]
    with locked_files(services) as files:
        snapshot = _split_with_changed_priors(old.snapshot.value, answers, files)
        with services.database.exclusive_write() as session:
            old = get(session, Dataset, dataset_id)
            name, source = name or f"{old.name[:190]}-cp", f"{old.name}, with changed priors"
            return add_version(session, old, name, source, snapshot)


def _split_with_changed_priors(snapshot: Snapshot, answers: Array, files: Files) -> Snapshot:
    types = files.load(snapshot.labels)
    tested = changed_priors(types, answers)
    rest = np.flatnonzero(~tested)
    held = held_out(types[rest], IN_DISTRIBUTION_SHARE, Streams("priors", 0))
    splits = {"train": rest[~held], "test": np.flatnonzero(tested), IN_DISTRIBUTION: rest[held]}
    if not all(map(len, splits.values())):
        raise InputError("Too few answers are shared between question types to change priors.")
    return snapshot.with_splits(files, splits)


def _reader(samples: Samples) -> QuestionReader:
    if not isinstance(samples.reader, QuestionReader):
        raise InputError(f"“{samples.dataset.name}” holds no questions.")
    return samples.reader


def _escape(text: str) -> bytes:
    return re.escape(text.encode(errors="replace"))
