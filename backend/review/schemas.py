"""The requests and replies of the review's routes."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend.datasets.schemas import DatasetPage, SampleCardWithId
from stepwell.backend.schemas import Paginated, SampleCard, SamplePreview
from stepwell.backend.scoring.schemas import DecisionRecord, Neighbour, SampleInfo


class NewDecision(BaseModel):
    """What to do with one sample's label."""

    model_config = ConfigDict(extra="forbid")

    split: Literal["train", "test"] = "train"
    index: int
    action: Literal["keep", "relabel", "exclude"]
    label: int | None = Field(None, description="For `relabel`: the class's number.")
    who: str = Field("", description="Only for a server with no accounts.")
    replaces: int | None = Field(None, description="The decision last seen on it, or 0 for none.")


class RecentDecision(SampleCardWithId):
    """A sample that was decided on lately."""

    decision: DecisionRecord
    returns_to_queue: Annotated[bool, Field(description="Whether undoing this would queue it.")]


class Review(DatasetPage):
    """A dataset's Review page, without a queue."""

    decided: Annotated[dict[str, int], Field(description="Decisions not yet applied, by action.")]
    reviewer: str
    undo: Annotated[int | None, Field(description="The id of this reviewer's latest decision.")]
    next_name: Annotated[str, Field(description="The default name of a new version.")]
    usable: Annotated[bool, Field(description="Whether the scoring can find wrong labels.")]
    recent: list[RecentDecision]


class SampleUnderReview(SampleInfo):
    """The sample to decide on."""

    neighbours: Annotated[list[Neighbour] | None, Field(description="Null without embeddings.")]


class ReviewQueue(Review):
    """A dataset's Review page, with the queue of likely wrong labels."""

    suspects: Annotated[int, Field(description="How many the teacher gives another class.")]
    left: Annotated[int, Field(description="How many of them are undecided.")]
    skip: Annotated[int, Field(description="The position of `current` among those.")]
    previous: Annotated[int | None, Field(description="The index of the sample before it.")]
    current: SampleUnderReview | None
    upcoming: list[SampleCard]


class Change(SamplePreview):
    """A sample that a version relabelled or excluded."""

    file: str
    split: str
    index: Annotated[int | None, Field(description="Null for an excluded sample.")]
    decision: DecisionRecord


class ChangeList(DatasetPage, Paginated):
    """What a version changed."""

    counts: Annotated[dict[str, int], Field(description="By action.")]
    changes: list[Change]
