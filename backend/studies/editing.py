"""Keeping studies in order: names, tags, the archive, and deleting."""

from stepwell.backend.db import deletion
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Study, Tag
from stepwell.backend.queue.scheduling import cancel_unwanted
from stepwell.backend.services import Services
from stepwell.errors import FieldError
from stepwell.study.values import named

MOST_TAGS = 20


def change(
    services: Services,
    study_id: int,
    name: str | None,
    tags: list[str] | None,
    archived: bool | None,
) -> None:
    with services.database.plan() as session:
        study = get(session, Study, study_id)
        study.name = study.name if name is None else named("name", name)
        study.archived = study.archived if archived is None else archived
        if tags is not None:
            names = {named("tags", tag).lower() for tag in tags if tag.strip()}
            if len(names) > MOST_TAGS:
                raise FieldError({"tags": f"A study has at most {MOST_TAGS} tags."})
            old = {tag.name: tag for tag in study.tags}
            study.tags = [old.get(each) or Tag(name=each) for each in names]


def delete(services: Services, study_id: int) -> None:
    """With the students' runs that no other study has. Teachers and scorings are the dataset's."""
    with services.database.plan() as session:
        cancel_unwanted(session, deletion.delete_study(session, get(session, Study, study_id)))
