"""A VQA dataset: its question types, and its questions."""

import re

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.questions import Questions
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards
from stepwell.backend.db.tables import Json
from stepwell.curriculum.answers import ANSWER_TYPES, normalised, vocabulary
from stepwell.curriculum.question_types import GROUPS, group_of
from stepwell.curriculum.types import Array
from stepwell.errors import InputError
from stepwell.study.settings import Student

PAGE = 48
MOST_ANSWERS = 6


def questions_of(samples: Samples) -> Questions:
    if samples.questions is None:
        raise InputError(f"“{samples.dataset.name}” holds no questions.")
    return samples.questions


def unanswerable(train: Samples, least: int) -> Array:
    """Marks the training questions that have no answer in a model's vocabulary."""
    answers = questions_of(train)["answers"][train.data.ids]
    return np.asarray(~np.isin(answers, vocabulary(train.truth, least)).any(axis=1))


def types_view(samples: Samples) -> Json:
    """The types from the largest, each with its commonest answers' shares in train and test."""
    questions, parts = questions_of(samples), [samples.of_split(s) for s in ("train", "test")]
    lost, truths = unanswerable(parts[0], Student.min_answer_count), [part.truth for part in parts]
    rows = []
    for label, name in enumerate(samples.dataset.classes):
        members = [part.data.labels == label for part in parts]
        shares = [
            np.bincount(truth[own], minlength=len(questions.answer_names)) / max(1, own.sum())
            for truth, own in zip(truths, members, strict=True)
        ]
        both = shares[0] + shares[1]
        top = [n for n in np.argsort(-both, kind="stable")[:MOST_ANSWERS].tolist() if both[n]]
        rows.append(
            {"label": label, "name": name, "group": GROUPS[group_of(name)]}
            | {part.split: int(own.sum()) for part, own in zip(parts, members, strict=True)}
            | {"unanswerable": float(lost[members[0]].mean()) if members[0].any() else None}
            | {"answers": list(map(samples.answer_name, top))}
            | {"shares": {p.split: own[top].tolist() for p, own in zip(parts, shares, strict=True)}}
        )
    return {
        "rows": sorted(rows, key=lambda row: -row["train"]),
        "answers": len(vocabulary(truths[0], Student.min_answer_count)),
        "min_answer_count": Student.min_answer_count,
        "unanswerable": float(lost.mean()),
        "features": list(questions["features"].shape[1:]) if "features" in questions else None,
    }


def questions_view(
    session: Session, samples: Samples, label: int | None, answer: str, words: str, page: int
) -> Json:
    questions, ids = questions_of(samples), samples.data.ids
    passing = np.ones(len(ids), dtype=bool) if label is None else samples.data.labels == label
    if answer.strip():
        wanted = questions.answer_names.matching(rb"\A%b\Z" % _literally(normalised(answer)))
        passing &= np.isin(samples.truth, wanted)
    if words.strip():
        passing &= np.isin(ids, questions.text.matching(_literally(words.strip())))
    indices = np.flatnonzero(passing)
    return samples.heading(session) | {
        "filters": {"label": label, "answer": answer, "words": words},
        "total": len(indices),
        "samples": cards(samples, indices[page * PAGE :][:PAGE]),
        "page": page,
        "more": len(indices) > (page + 1) * PAGE,
    }


def question_view(session: Session, samples: Samples, index: int) -> Json:
    questions, ids = questions_of(samples), samples.data.ids
    sample, images = ids[samples.checked(index)], questions["image"]
    same = np.flatnonzero((images[ids] == images[sample]) & (images[sample] >= 0))
    return samples.heading(session) | {
        "sample": cards(samples, [index])[0],
        "file": samples.names[sample].decode(),
        "answer_type": ANSWER_TYPES[questions["answer_type"][sample]],
        "previous": index - 1 if index else None,
        "next": index + 1 if index + 1 < len(ids) else None,
        "same_image": cards(samples, same[same != index][:PAGE]),
    }


def _literally(text: str) -> bytes:
    return re.escape(text.encode(errors="replace"))
