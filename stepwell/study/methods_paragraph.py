"""A methods paragraph, written from the settings that a study really has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stepwell.arrays.snapshot import Snapshot
from stepwell.study.about import QUESTIONS, SAMPLES
from stepwell.study.arms import BEFORE_REVIEW, LOGGED, PRUNING, Arm
from stepwell.study.controls import families
from stepwell.study.design import Design
from stepwell.study.models import is_pretrained
from stepwell.study.phrasing import WORDS, either, listed, percent, say, values
from stepwell.study.plans import Plan
from stepwell.study.plugins import is_plugin
from stepwell.study.task_methods import TASK_ARM_WORDS, answering, task_sentences
from stepwell.study.teachers import fold_count

ARM_WORDS = {
    "baseline": "all data from the start",
    "pacing": "the same growth in random order",
    "curriculum": "easiest first",
    "anti-curriculum": "hardest first",
    BEFORE_REVIEW: "all data, with the training labels as they were before their review",
    **{arm: f"only the {arm.removeprefix('keep-')} share" for arm in PRUNING},
    "keep-random": "only a random share",
    LOGGED: "trained outside Stepwell",
    **TASK_ARM_WORDS,
}
NOT_RECORDED = "not recorded"


@dataclass(frozen=True)
class History:
    """What came of a study, which its design does not say."""

    scores: Sequence[str]
    """Those that its scorings rank by."""
    has_levels: bool
    unfinished: int
    unlogged: int
    looks: int
    """How many times seeds were added."""
    confirmations: Sequence[str]
    """A sentence or two on each."""


def methods_paragraph(
    design: Design, snapshot: Snapshot, recorded: Mapping[str, Any], history: History
) -> str:
    by_samples = design.subject == SAMPLES
    sentences = [
        *_data(design, snapshot),
        *(_scoring(design, history) if by_samples else ()),
        _arms(design),
        *(_pacing(design) if by_samples else task_sentences(design)),
        *_students(design, snapshot),
        *_logged(design, recorded.get("logged", {})),
        *_statistics(design, history),
    ]
    if any(len(values) > 1 for values in design.grid.values()):
        sentences.append("Every combination of the values given as alternatives was run.")
    device = [
        either(listed(recorded[key])) for key in ("device_name", "precision") if key in recorded
    ]
    torch = f" and PyTorch {either(listed(recorded['torch']))}" if "torch" in recorded else ""
    where = f" ({', '.join(device)})" if device else ""
    sentences.append(f"We used Stepwell {either(listed(recorded['stepwell']))}{torch}{where}.")
    return " ".join(sentences)


def _students(design: Design, snapshot: Snapshot) -> Iterable[str]:
    likes = {design.arm(name).like for name in design.arms}
    if likes != {LOGGED}:
        who = "The students that Stepwell trained" if LOGGED in likes else "Students"
        yield f"{who} were {_recipe(design, 'student')}."
        yield from answering(design, snapshot) if snapshot.questions else ()
        yield f"Each epoch {say(design, 'curriculum.budget')}."


def _data(design: Design, snapshot: Snapshot) -> Iterable[str]:
    sizes, (height, width, _) = snapshot.sizes, snapshot.shape
    what = f"images of {width}×{height} pixels in {snapshot.class_count:,} classes"
    what = f"questions of {snapshot.class_count:,} types" if snapshot.questions else what
    what = f"texts in {snapshot.class_count:,} classes" if snapshot.texts else what
    counts = f"{sizes['train']:,} training and {sizes['test']:,} test"
    yield f"The dataset, {design.dataset}, has {counts} {what}."
    if any(design.grid["data.validation"]):
        share = percent(design, "data.validation")
        yield f"A stratified {share} of the training set was first held out for validation."
    if design.grid["data.share"] != [1]:
        yield f"Only a stratified {percent(design, 'data.share')} of the training set was used."
    if values(design, "data.imbalance") != [1]:
        ratio = say(design, "data.imbalance")
        yield f"Training classes were thinned out exponentially, by a factor of up to {ratio}."
    if any(values(design, "data.noise")):
        share = percent(design, "data.noise")
        yield f"Of the training labels, {share} were changed to a uniformly random other class."


def _scoring(design: Design, history: History) -> Iterable[str]:
    """Only as far as an arm was fed by it, or the results are viewed on its levels."""
    runs = ((cell, arm) for cell in design.cells() for arm in map(design.arm, design.arms))
    feeds = any(Plan.of_student(cell.under(arm), arm.like, 0).needs_scores for cell, arm in runs)
    if not (feeds or history.has_levels):
        return
    yield from _teacher(design)
    score = f"the {either(history.scores)} score"
    score += " (Kommalage et al., arXiv:2606.17706)" * ("confusion-aware" in history.scores)
    cut = f"cut {say(design, 'curriculum.balance')} into {say(design, 'curriculum.bins')} equal"
    if feeds:
        levels = ", and the test set likewise into levels" * history.has_levels
        yield f"Samples were ranked by {score} and {cut} bins{levels}."
    else:
        yield f"For reporting only, the test set was sorted by {score} and {cut} levels."


def _logged(design: Design, settings: Mapping[str, Any]) -> Iterable[str]:
    for name, own in settings.items():
        epochs = either(
            dict.fromkeys(c.under(design.arm(name)).student.epochs for c in design.cells())
        )
        if own == NOT_RECORDED:
            yield f"The runs of {name} had {epochs} epochs; their other settings were {own}."
        else:
            told = "; ".join(f"{key} = {either(listed(value))}" for key, value in own.items())
            yield f"The runs of {name} had {epochs} epochs, and logged these settings: {told}."


def _teacher(design: Design) -> Iterable[str]:
    grid, teachers = design.grid, [cell.teacher for cell in design.cells()]
    for kind in grid["teacher.kind"]:
        folds = sorted({fold_count(teacher) for teacher in teachers if teacher.kind == kind})
        if kind == "uploaded":
            yield f"Difficulty came from another model's output ({say(design, 'teacher.upload')})."
            continue
        if kind == "probe":
            text = f"a linear probe on a frozen pretrained {say(design, 'teacher.backbone')}"
        else:
            text = _recipe(design, "teacher")
            if grid["teacher.fraction"] != [1]:
                text += (
                    f", on a stratified {percent(design, 'teacher.fraction')} of the training set"
                )
        unseen = f", scoring out of fold with {either(folds)} folds" if folds != [1] else ""
        yield f"The teacher was {text}{unseen}."


def _arms(design: Design) -> str:
    arms, unit = list(map(design.arm, design.arms)), "bin" if design.subject == SAMPLES else "group"
    orders = [arm.name for arm in arms if arm.name.isdigit()]
    told = [f"{arm.name} ({_arm(arm)})" for arm in arms if arm.name not in orders]
    if orders:
        key = "; 1 is the easiest bin" * (unit == "bin")
        named = f" ({', '.join(orders)}{key})" if len(orders) <= 12 else ""
        told.append(f"{len(orders)} {unit} order{'s' * (len(orders) > 1)}{named}")
    return f"The arms were: {'; '.join(told)}."


def _pacing(design: Design) -> Iterable[str]:
    arms, pacings = list(map(design.arm, design.arms)), design.grid["curriculum.pacing"]
    if any(arm.is_paced for arm in arms):
        if "stages" in pacings:
            yield "With staged pacing, the epochs were divided into stages that each added one bin."
        if ramps := [pacing for pacing in pacings if pacing != "stages" and not is_plugin(pacing)]:
            yield (
                f"With {either(ramps)} pacing (Wu et al., ICLR 2021), the samples in use grew from "
                f"{percent(design, 'curriculum.start')} to all over "
                f"{percent(design, 'curriculum.ramp')} of the epochs."
            )
        if own := list(filter(is_plugin, pacings)):
            yield (
                f"The pacing function {either(own)} was given a starting share of "
                f"{percent(design, 'curriculum.start')} and "
                f"{percent(design, 'curriculum.ramp')} of the epochs."
            )
    if any(arm.like in PRUNING for arm in arms):
        yield f"Pruned arms kept {percent(design, 'curriculum.keep')} of the training set."


def _arm(arm: Arm) -> str:
    changes = [f"{path} = {value}" for path, value in arm.changes.items()]
    return ", with ".join(
        filter(None, [ARM_WORDS.get(arm.like, f"order {arm.like}"), ", ".join(changes)])
    )


def _recipe(design: Design, section: str) -> str:
    def own(name: str) -> str:
        return say(design, f"{section}.{name}")

    pretrained = any(map(is_pretrained, design.grid[f"{section}.model"]))
    resized = pretrained and any(design.grid[f"{section}.input_size"])
    size = f" at {own('input_size')} pixels"
    schedule = own("lr_schedule") if section == "student" else WORDS["cosine"]
    clip = f", gradients clipped to {own('clip')}" * any(values(design, f"{section}.clip"))
    augment = "" if design.subject == QUESTIONS else f", {own('augment')}"
    return (
        f"{own('model')}{' (timm models from pretrained weights)' * pretrained}, trained for "
        f"{own('epochs')} epochs{size * resized} with {own('optimizer')} "
        f"(learning rate {own('lr')} with {schedule}, batch size {own('batch_size')}, momentum "
        f"{own('momentum')}, weight decay {own('weight_decay')}, dropout {own('dropout')}"
        f"{clip}{augment})"
    )


def _statistics(design: Design, history: History) -> Iterable[str]:
    count, compared = len(design.seeds), families(design, next(design.cells()))
    yield (
        f"Each arm ran with {count} seed{'s' * (count > 1)} ({', '.join(map(str, design.seeds))}), "
        "and we report test accuracy after the last epoch."
    )
    if compared and count > 1:
        holm = any(len(family) > 1 for family in compared.values())
        yield (
            "Differences between arms are paired by seed, with two-sided t tests and 95% Student t "
            "intervals, which cover the students' seeds only"
            + "; p-values have Holm's correction over the arms that share a control" * holm
            + "."
        )
    yield from history.confirmations
    if looks := history.looks:
        yield f"Seeds were added {looks} time{'s' * (looks > 1)} after the launch."
    if history.unfinished:
        yield f"{history.unfinished} of the runs did not finish, and are left out."
    if history.unlogged:
        yield f"{history.unlogged} of the runs were not logged, and are left out."
