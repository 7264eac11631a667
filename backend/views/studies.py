"""The list of studies."""

from collections import defaultdict

from sqlalchemy.orm import Session

from stepwell.backend.launching import design_of
from stepwell.backend.store import studies
from stepwell.backend.store.tables import FINISHED, Json
from stepwell.backend.views.progress import state_of
from stepwell.backend.views.study import heading_of
from stepwell.backend.views.verdicts import Comparisons, headline

PAGE = 25


def studies_view(
    session: Session,
    page: int = 0,
    dataset_id: int | None = None,
    search: studies.Search | None = None,
) -> Json:
    """The newest studies, each with the answer of its first cell."""
    found = studies.recent_studies(session, PAGE + 1, page * PAGE, dataset_id, search)
    ids = [study.id for study in found[:PAGE]]
    states, places = studies.job_states(session, ids), defaultdict(list)
    for place in studies.places_of(session, ids):
        places[place.study_id].append(place)
    rows = []
    for study in found[:PAGE]:
        own, first = places[study.id], [p for p in places[study.id] if p.cell == 0]
        design = design_of(study)
        verdicts = Comparisons(design, next(design.cells()), first).verdicts()
        rows.append(
            heading_of(study)
            | {
                "state": state_of(states[study.id], study.cancelled),
                "runs": len(own),
                "finished": sum(place.run.job.state == FINISHED for place in own),
                "cells": len(own) // len(first),
                "headline": headline(verdicts),
                "verdicts": [v for v in verdicts if v["effect"] not in (None, "whole")],
            }
        )
    return {
        "studies": rows,
        "page": page,
        "more": len(found) > PAGE,
        "tags": studies.all_tags(session),
    }
