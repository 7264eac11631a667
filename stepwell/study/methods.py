"""A methods paragraph, written from the settings that a study really has."""

from collections.abc import Iterable, Mapping
from typing import Any

from stepwell.arrays.snapshot import Snapshot
from stepwell.curriculum.scores import score_to_rank_by
from stepwell.study.arms import BEFORE_REVIEW, PRUNING, Arm
from stepwell.study.controls import families
from stepwell.study.design import Design
from stepwell.study.models import is_pretrained
from stepwell.study.teachers import fold_count

WORDS = {
    "sgd": "SGD",
    "adamw": "AdamW",
    "cosine": "one cosine decay",
    "stage-cosine": "a cosine decay that restarts at each stage",
    "none": "no augmentation",
    "crop": "random crops",
    "crop-flip": "random crops and horizontal flips",
    "global": "over all classes",
    "class": "within each class",
    "epochs": "was one pass over the samples in use, so arms with fewer samples had fewer updates",
    "steps": "had as many updates as a pass over all the data",
}
ARM_WORDS = {
    "baseline": "all data from the start",
    "pacing": "the same growth in random order",
    "curriculum": "easiest first",
    "anti-curriculum": "hardest first",
    BEFORE_REVIEW: "all data, with the training labels as they were before their review",
    **{arm: f"only the {arm.removeprefix('keep-')} share" for arm in PRUNING},
    "keep-random": "only a random share",
}


def methods_paragraph(
    design: Design, snapshot: Snapshot, recorded: Mapping[str, Any], unfinished: int, looks: int
) -> str:
    """A setting with several values is written "a or b". `looks` counts additions of seeds."""
    sentences = [
        *_data(design, snapshot),
        *_teacher(design, snapshot.class_count),
        *_arms(design),
        f"Students were {_recipe(design, 'student')}.",
        f"Each epoch {_say(design, 'curriculum.budget')}.",
        *_statistics(design, unfinished, looks),
    ]
    if any(len(values) > 1 for values in design.grid.values()):
        sentences.append("Every combination of the values given as alternatives was run.")
    device = [
        _or(_listed(recorded[key])) for key in ("device_name", "precision") if key in recorded
    ]
    torch = f" and PyTorch {_or(_listed(recorded['torch']))}" if "torch" in recorded else ""
    where = f" ({', '.join(device)})" if device else ""
    sentences.append(f"We used Stepwell {_or(_listed(recorded['stepwell']))}{torch}{where}.")
    return " ".join(sentences)


def _data(design: Design, snapshot: Snapshot) -> Iterable[str]:
    sizes, (height, width, _) = snapshot.sizes, snapshot.shape
    yield (
        f"The dataset, {design.dataset}, has {sizes['train']:,} training and {sizes['test']:,} "
        f"test images of {width}×{height} pixels in {snapshot.class_count:,} classes."
    )
    if any(design.grid["data.validation"]):
        share = _percent(design, "data.validation")
        yield f"A stratified {share} of the training set was first held out for validation."
    if design.grid["data.imbalance"] != [1]:
        ratio = _say(design, "data.imbalance")
        yield f"Training classes were thinned out exponentially, by a factor of up to {ratio}."
    if any(design.grid["data.noise"]):
        share = _percent(design, "data.noise")
        yield f"Of the training labels, {share} were changed to a uniformly random other class."


def _teacher(design: Design, classes: int) -> Iterable[str]:
    grid, teachers = design.grid, [cell.teacher for cell in design.cells()]
    for kind in grid["teacher.kind"]:
        folds = sorted({fold_count(teacher) for teacher in teachers if teacher.kind == kind})
        if kind == "uploaded":
            yield f"Difficulty came from another model's output ({_say(design, 'teacher.upload')})."
            continue
        if kind == "probe":
            text = f"a linear probe on a frozen pretrained {_say(design, 'teacher.backbone')}"
        else:
            text = _recipe(design, "teacher")
            if grid["teacher.fraction"] != [1]:
                text += (
                    f", on a stratified {_percent(design, 'teacher.fraction')} of the training set"
                )
        unseen = f", scoring out of fold with {_or(folds)} folds" if folds != [1] else ""
        yield f"The teacher was {text}{unseen}."
    scores = _or(dict.fromkeys(score_to_rank_by(score, classes) for score in grid["teacher.score"]))
    score = f"the {scores} score"
    if "uploaded" in grid["teacher.kind"]:
        score = f"the uploaded score, or for logits {score},"
    elif "confusion-aware" in scores:
        score += " (Kommalage et al., arXiv:2606.17706)"
    yield (
        f"Samples were ranked by {score} and cut {_say(design, 'curriculum.balance')} into "
        f"{_say(design, 'curriculum.bins')} equal bins, and the test set likewise into levels."
    )


def _arms(design: Design) -> Iterable[str]:
    arms, pacings = list(map(design.arm, design.arms)), design.grid["curriculum.pacing"]
    orders = [arm.name for arm in arms if arm.name.isdigit()]
    told = [f"{arm.name} ({_arm(arm)})" for arm in arms if arm.name not in orders]
    if orders:
        listed = f" ({', '.join(orders)}; 1 is the easiest bin)" if len(orders) <= 12 else ""
        told.append(f"{len(orders)} bin order{'s' * (len(orders) > 1)}{listed}")
    yield f"The arms were: {'; '.join(told)}."
    if any(arm.is_paced for arm in arms):
        if "stages" in pacings:
            yield "With staged pacing, the epochs were divided into stages that each added one bin."
        if ramps := [pacing for pacing in pacings if pacing != "stages"]:
            yield (
                f"With {_or(ramps)} pacing (Wu et al., ICLR 2021), the samples in use grew from "
                f"{_percent(design, 'curriculum.start')} to all over "
                f"{_percent(design, 'curriculum.ramp')} of the epochs."
            )
    if any(arm.like in PRUNING for arm in arms):
        yield f"Pruned arms kept {_percent(design, 'curriculum.keep')} of the training set."


def _arm(arm: Arm) -> str:
    changes = [f"{path} = {value}" for path, value in arm.changes.items()]
    return ", with ".join(
        filter(None, [ARM_WORDS.get(arm.like, f"order {arm.like}"), ", ".join(changes)])
    )


def _recipe(design: Design, section: str) -> str:
    def say(name: str) -> str:
        return _say(design, f"{section}.{name}")

    pretrained = any(map(is_pretrained, design.grid[f"{section}.model"]))
    resized = pretrained and any(design.grid[f"{section}.input_size"])
    size = f" at {say('input_size')} pixels"
    schedule = say("lr_schedule") if section == "student" else WORDS["cosine"]
    return (
        f"{say('model')}{' (timm models from pretrained weights)' * pretrained}, trained for "
        f"{say('epochs')} epochs{size * resized} with {say('optimizer')} "
        f"(learning rate {say('lr')} with {schedule}, batch size {say('batch_size')}, momentum "
        f"{say('momentum')}, weight decay {say('weight_decay')}, dropout {say('dropout')}, "
        f"{say('augment')})"
    )


def _statistics(design: Design, unfinished: int, looks: int) -> Iterable[str]:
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
    if looks:
        yield f"Seeds were added {looks} time{'s' * (looks > 1)} after the launch."
    if unfinished:
        yield f"{unfinished} of the runs did not finish, and are left out."


def _say(design: Design, path: str) -> str:
    return _or(f"{v:g}" if isinstance(v, float) else WORDS.get(v, v) for v in design.grid[path])


def _percent(design: Design, path: str) -> str:
    return _or(f"{100 * share:g}%" for share in design.grid[path])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _or(values: Iterable[object]) -> str:
    *rest, last = map(str, values)
    return f"{', '.join(rest)} or {last}" if rest else last
