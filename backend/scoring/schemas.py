"""The requests and replies of the scoring routes."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend.datasets.schemas import DatasetPage, SampleCardWithId
from stepwell.backend.db.tables import Json
from stepwell.backend.schemas import (
    LevelCheckResult,
    Numeric,
    Paginated,
    Reply,
    SampleCard,
    Timestamp,
    WarningMessage,
    one_of,
)

Axis = Literal["log", "linear"]
SortColumn = Annotated[str | None, Field(description="The column that samples are sorted by.")]


class NewScoring(BaseModel):
    """The teacher that is to score a dataset, and how its scores are cut into bins."""

    model_config = ConfigDict(extra="forbid")

    teacher: Json = Field({}, description="As [teacher] in a study file.")
    curriculum: Json = Field({}, description="As [curriculum] in a study file.")
    file: str | None = Field(None, description="An upload of logits or scores: the teacher.")


class QueuedScoring(Reply):
    """The id of a scoring. One with the same settings is reused."""

    scoring: int


class Histogram(Reply):
    """A bar holds its lower edge and not its upper one. The outer bars are open-ended."""

    column: str
    edges: list[float]
    counts: list[int]
    log: bool


class ScoreHistogram(Histogram):
    """The histogram of the score that the bins are cut by."""

    percentile_90: float
    bin_edges: Annotated[list[float], Field(description="Empty for class-balanced bins.")]


class ClassHistogram(Histogram):
    """The histogram of one class's scores."""

    label: int
    count: int
    mean: float | None


class ClassPage(Paginated):
    """One page of a dataset's classes."""

    shown: Annotated[list[int], Field(description="Their labels.")]


class ExtremeClasses(Reply):
    """The classes with the lowest and the highest mean score, and those means."""

    easiest: int
    hardest: int
    lowest: float
    highest: float


class ConfusionMatrix(Reply):
    """Counts by label and predicted class: of all classes, or of the most confused ones."""

    classes: list[int]
    counts: list[list[int]]


class ConfusedPair(Reply):
    """How often the teacher takes one class for another."""

    label: int
    predicted: int
    count: int
    share: Annotated[float, Field(description="Of the samples with that label.")]


class TeacherPredictions(Reply, total=False):
    """What a teacher's logits show. A teacher without logits has none of these keys."""

    uncertain: Annotated[int, Field(description="The number of samples with p(true) below 0.95.")]
    p_true: Histogram
    p_true_zoomed: Annotated[Histogram, Field(description="Of the uncertain samples.")]
    confusion: Annotated[Histogram, Field(description="Of the uncertain samples.")]
    matrix: ConfusionMatrix
    pairs: list[ConfusedPair]


class ScoringOverview(TeacherPredictions):
    """What holds for a scoring on every page of classes."""

    cautions: list[WarningMessage]
    extreme_classes: ExtremeClasses


class ScoreDistribution(Reply):
    """The score's histogram, and its axis."""

    axis: Axis
    allows_log: bool
    score: ScoreHistogram


class ScoringCheck(LevelCheckResult):
    """A scoring's level check, on the baselines of the newest study that has any."""

    study: int


class Difficulty(DatasetPage, ScoreDistribution, ScoringOverview):
    """A dataset's Difficulty page."""

    classes: ClassPage
    by_class: list[ClassHistogram]
    make_up: Annotated[list[list[int]], Field(description="Counts by bin and by class shown.")]
    check: ScoringCheck | None


class ClassExtremes(Reply):
    """A class's easiest samples from the easiest, and its hardest from the hardest."""

    label: int
    count: int
    easiest: list[SampleCard]
    hardest: list[SampleCard]


class Browse(DatasetPage):
    """A dataset's Browse page."""

    classes: ClassPage
    extremes: list[ClassExtremes]


class SampleBatch(Reply):
    """Part of a selection of samples."""

    total: int
    offset: int
    by: SortColumn
    samples: list[SampleCard]


class ClassCounts(Reply):
    """The number of samples in each of the largest classes."""

    labels: list[int]
    counts: list[int]


class FilterNotes(Reply):
    """What a page must say about its filters."""

    unset: Annotated[dict[str, None], Field(description="The filters that were left out.")]
    filter_notes: list[str]


class Grid(DatasetPage, FilterNotes):
    """The grid's filters and charts. A chart counts under every filter but its own."""

    selection: Annotated[
        dict[str, str | bool | Numeric | None],
        Field(description="The value of each query parameter that selects samples."),
    ]
    total: int
    by: SortColumn
    measures: Annotated[list[str], Field(description="The columns that `by` can name.")]
    has_logits: bool
    by_class: ClassCounts


class ScoredGrid(Grid):
    """The grid of a split that has scores."""

    axis: Axis
    allows_log: bool
    histogram: Histogram
    by_bin: list[int]


class ClassProbability(Reply):
    """The probability that the teacher gives a class."""

    label: int
    p: float


class SampleInfo(Reply):
    """One sample, and what the teacher makes of it."""

    index: int
    label: int
    file: str
    text: str | None
    sharper: Annotated[bool, Field(description="Whether larger copies of the images are kept.")]
    values: Annotated[dict[str, Numeric], Field(description="Its value in each column.")]
    probabilities: Annotated[
        list[ClassProbability], Field(description="Of the likeliest classes, and of its label.")
    ]


class Neighbour(SampleCardWithId):
    """A sample that is like another."""

    similarity: Annotated[float, Field(description="The cosine between their embeddings.")]


class DecisionRecord(Reply):
    """What a reviewer decided about a sample's label."""

    id: int
    split: str
    action: Annotated[str, one_of("keep", "relabel", "exclude")]
    was: Annotated[int, Field(description="The label before.")]
    label: int
    who: str
    created: Timestamp
    applied: Annotated[bool, Field(description="Whether it is already part of this version.")]


class SampleDetail(DatasetPage, SampleInfo):
    """A sample's page."""

    place: Annotated[int | None, Field(description="Its position in the selection, if in it.")]
    total: Annotated[int, Field(description="The size of the selection.")]
    previous: int | None
    next: int | None
    duplicates: list[SampleCardWithId]
    neighbours: Annotated[list[Neighbour] | None, Field(description="Null without embeddings.")]
    decision: DecisionRecord | None


class ScoreOption(Reply):
    """One score of one scoring."""

    name: Annotated[str, Field(description="As `<scoring id>:<score>`.")]
    label: str


class ComparedScore(ScoreOption):
    """A score's values for the plotted samples."""

    values: list[Numeric]
    percentile: Annotated[list[float], Field(description="Their ranks, from 0 to 1.")]


class PlottedSamples(Reply):
    """The samples that are plotted: all, or a fixed random few thousand."""

    index: list[int]
    label: list[int]


class DataMap(Reply):
    """The plotted samples' training dynamics. Here a higher confidence is easier."""

    confidence: list[float]
    variability: list[float]
    bin: list[int]


class ScorePair(Reply):
    """How far two scores agree."""

    a: ComparedScore
    b: ComparedScore
    points: PlottedSamples
    correlation: Annotated[float | None, Field(description="Spearman's, over all samples.")]
    overlap: Annotated[list[list[int]], Field(description="Counts by bin under `a` and `b`.")]
    same_bin: Annotated[float, Field(description="The share in the same bin under both.")]
    data_map: DataMap | None


class CorrelationMatrix(Reply):
    """Spearman's correlation of each pair of scores. Null where a score ties everywhere."""

    names: list[str]
    labels: list[str]
    correlation: list[list[float | None]]


class ScoreComparison(DatasetPage, ScorePair):
    """A dataset's Compare scores page."""

    options: list[ScoreOption]
    replaced: Annotated[
        bool, Field(description="Whether a score that was asked for does not cover this split.")
    ]
    scores: Annotated[CorrelationMatrix, Field(description="Among this scoring's scores.")]
    teachers: Annotated[CorrelationMatrix, Field(description="Among the teachers' main scores.")]
