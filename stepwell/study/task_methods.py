"""The sentences of a methods paragraph that only task curricula and VQA have."""

from collections.abc import Iterable

from stepwell.arrays.snapshot import Snapshot
from stepwell.study.about import QUESTIONS
from stepwell.study.arms import LOGGED, RANKINGS
from stepwell.study.design import Design
from stepwell.study.jobs import REGION_SIDE
from stepwell.study.phrasing import either, percent, say, values
from stepwell.study.plans import Answering

TASK_ARM_WORDS = {
    "random-tasks": "tasks in a random order, drawn anew at each stage",
    "dynamic": "the tasks whose loss histograms moved most first",
    "dynamic-forward": "the tasks whose loss histograms moved least first",
    "mean-loss": "the tasks with the highest mean loss first",
    "fixed": "groups of tasks added in turn",
}


def task_sentences(design: Design) -> Iterable[str]:
    def own(name: str) -> str:
        return say(design, f"tasks.{name}")

    likes = {design.arm(name).like for name in design.arms} - {"baseline", LOGGED}
    if likes:
        task = "question type" if design.subject == QUESTIONS else "class"
        yield f"A task was a {task} (Akl et al., arXiv:2411.17292), with {own('batches')} batches."
    if likes & {*RANKINGS}:
        yield (
            f"Tasks with under {own('min_task_size')} samples were pooled. After "
            f"{own('warmup_epochs')} warm-up epochs, ranked arms trained in stages of "
            f"{own('stage_epochs')} epochs on a share of the {own('pace_by')}, with "
            f"{own('pacing')} pacing (λ0 = {percent(design, 'tasks.start')}, "
            f"λgrow = {own('growth')})."
        )
    if likes & {"dynamic", "dynamic-forward"}:
        yield (
            f"Movement was the optimal transport cost, with {own('cost')} distance, between "
            f"{own('histogram_bins')}-bin histograms of consecutive epochs."
        )
    if likes - {*RANKINGS}:
        groups = (text or "Wh-, Binary, Other, Number" for text in values(design, "tasks.groups"))
        yield f"The groups were, in order, {either(groups)}; one with no samples was left out."


def answering(design: Design, snapshot: Snapshot) -> Iterable[str]:
    built = dict.fromkeys(Answering.of(cell.student) for cell in design.cells())
    shapes = (f"the weights {a.weights}" if a.weights else f"a width of {a.width}" for a in built)
    glove = " and GloVe word vectors" * ("glove" in snapshot.questions)
    yield f"They had {either(dict.fromkeys(shapes))}{glove}."
    if "features" in snapshot.questions:
        yield "Region features came with the dataset."
    elif values(design, "student.model") != ["question-only"]:
        sizes = either(size or REGION_SIDE for size in values(design, "student.input_size"))
        backbone = say(design, "student.backbone")
        yield f"Region features were a 6×6 grid from a frozen {backbone} at {sizes} pixels."
    yield (
        f"They chose among the answers seen at least {say(design, 'student.min_answer_count')} "
        "times in training, and were scored by the VQA accuracy."
    )
