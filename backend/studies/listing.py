"""The list of studies."""

from collections.abc import Hashable

from sqlalchemy.orm import Session

from stepwell.backend.cache import memoized
from stepwell.backend.db.broken_rows import intact
from stepwell.backend.db.tables import FAILED, Json, Study
from stepwell.backend.queue.progress import state_of
from stepwell.backend.studies import queries
from stepwell.backend.studies.confirmations import confirmations, with_confirmations
from stepwell.backend.studies.queries import design_of
from stepwell.backend.studies.verdicts import Comparisons
from stepwell.backend.studies.views import cache_key, heading_of

PAGE = 25


def studies_view(
    session: Session,
    page: int = 0,
    dataset_id: int | None = None,
    search: queries.Search | None = None,
) -> Json:
    """The newest studies, each with the answer of its first cell."""
    found = queries.recent_studies(session, PAGE + 1, page * PAGE, dataset_id, search)
    ids = [study.id for study in found[:PAGE]]
    job_states, tried = queries.job_states(session, ids), confirmations(session, ids)

    def listed(study: Study) -> Json:
        row = heading_of(study) | _answer(session, study, job_states[study.id])
        return row | {"headline": with_confirmations(row["headline"], tried[study.id, 0])}

    rows = intact(found[:PAGE], listed, _as_broken)
    return {
        "studies": rows,
        "page": page,
        "more": len(found) > PAGE,
        "tags": queries.all_tags(session),
    }


def _as_broken(study: Study) -> Json:
    kept = ("id", "name", "author", "archived", "created")
    return {key: getattr(study, key) for key in kept} | {
        "view": "results",
        "tags": [tag.name for tag in study.tags],
        "dataset": {"id": study.dataset_id, "name": study.dataset.name},
        "state": FAILED,
        **dict.fromkeys(("runs", "finished", "cells"), 0),
        "headline": None,
        "verdicts": [],
        "broken": "Its record is damaged. Delete it, or restore a backup that has it.",
    }


def _key(session: Session, study: Study, standing: queries.JobStates) -> Hashable:
    return session.get_bind().engine.pool, cache_key(study, standing)


@memoized(1024, _key)
def _answer(session: Session, study: Study, standing: queries.JobStates) -> Json:
    design, first = design_of(study), queries.places_in_cell(session, study.id, 0)
    comparisons = Comparisons(design, next(design.cells()), first)
    verdicts = comparisons.verdicts()
    return {
        "state": state_of((state for state, *_ in standing), study.cancelled),
        "runs": design.run_count,
        "finished": queries.count_finished(session, study.id),
        "cells": design.run_count // len(first),
        "headline": comparisons.headline(verdicts),
        "verdicts": [v for v in verdicts if v["effect"] not in (None, "whole")],
        "broken": None,
    }
