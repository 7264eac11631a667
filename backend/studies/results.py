"""One cell of a study: its runs, its arms and their verdicts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict

import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.questions import IN_DISTRIBUTION
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.datasets.samples import scoring_summary
from stepwell.backend.db.tables import FINISHED, EpochRow, Json, Study, StudyRun
from stepwell.backend.runs.curves import mean_count
from stepwell.backend.runs.epochs import Levels, epoch_records
from stepwell.backend.studies.verdicts import Comparisons
from stepwell.curriculum.levels import check_levels
from stepwell.curriculum.ramps import ramped
from stepwell.curriculum.statistics import ACCURACIES, estimate
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError
from stepwell.study.arms import LOGGED, Arm
from stepwell.study.design import Cell, Design
from stepwell.study.plans import ramp_named
from stepwell.study.published import published
from stepwell.study.task_arms import group_names, groups_of, uses_groups

ByArm = Mapping[str, Sequence[Json]]
"""Each arm's finished runs."""


def cell_results(
    files: Files, study: Study, design: Design, cell: Cell, places: Sequence[StudyRun],
    epochs: Mapping[int, Sequence[EpochRow]], reused: Collection[int],
) -> tuple[Json, list[Json], list[Json]]:  # fmt: skip
    """The cell, its runs and its verdicts. `epochs` has at least those that end a stage."""
    number, scoring, data = places[0].cell, places[0].scoring, places[0].data
    levels, comparisons = Levels(files, scoring, data), Comparisons(design, cell, places)
    ends = {arm: cell.under(design.arm(arm)).stage_ends for arm in design.arms}
    turn = {arm: place for place, arm in enumerate(design.arms)}
    places = sorted(places, key=lambda place: (turn[place.arm], place.seed))
    rows = [[row for row in epochs[p.run_id] if row.epoch in ends[p.arm]] for p in places]
    records = iter(epoch_records([row for own in rows for row in own], levels))
    runs = [
        run_record(place, [next(records) for _ in own], place.run.job_id in reused)
        for place, own in zip(places, rows, strict=True)
    ]
    done: dict[str, list[Json]] = defaultdict(list)
    for run in (run for run in runs if run["state"] == FINISHED):
        done[run["arm"]].append(run)
    verdicts = [
        verdict
        | {"cell": number, "by_level": _by_level(verdict, done)}
        | {"sides": [f"{study.id}:{number}:{verdict[side]}" for side in ("arm", "against")]}
        for verdict in comparisons.verdicts()
    ]
    figures = published(study.dataset.snapshot.key, cell)
    record = {
        "number": number,
        "variant": cell.variant,
        "label": cell.label,
        "sizes": data.sizes,
        "bins": cell.bins,
        "level_names": levels.names,
        "groups": group_records(files, design, cell, study.dataset.classes, data),
        "pacing": cell.curriculum.pacing,
        "ramp": _ramp(cell, data.sizes["train"]),
        "scoring": scoring_summary(scoring) if scoring else None,
        "warm_up": cell.warms_up,
        "stage_ends": cell.stage_ends,
        "headline": comparisons.headline(verdicts),
        "confirmations": [],
        "orders": comparisons.orders,
        "spreads": comparisons.spreads(),
        "logged": all(design.arm(arm).like == LOGGED for arm in design.arms),
        "arms": [
            _arm(design.arm(arm), same, done[arm]) | {"published": figures.get(arm)}
            for arm, same in comparisons.same_as.items()
        ],
        "check": _check(done, levels) if scoring else None,
    }
    return record, runs, verdicts


def run_record(place: StudyRun, ends: Sequence[Json], reused: bool) -> Json:
    job, shown = place.run.job, ("epoch", "samples", "updates", "accuracy", "levels")
    stages = [{key: record[key] for key in shown} for record in ends]
    last = stages[-1] if job.state == FINISHED else {}
    return {
        "id": place.run_id,
        "cell": place.cell,
        "arm": place.arm,
        "seed": place.seed,
        "state": job.state,
        "reused": reused,
        "scoring": place.scoring_id,
        "done": job.done,
        "total": job.total,
        "error": job.error,
        "steps": last.get("updates"),
        "accuracy": last.get("accuracy"),
        "levels": last.get("levels"),
        "validation": job.result.get("validation"),
        "in_distribution": job.result.get(IN_DISTRIBUTION),
        "stages": stages,
    }


def _arm(arm: Arm, same_as: str, done: Sequence[Json]) -> Json:
    """Means over the seeds that have finished."""
    stages = [
        {"epoch": seeds[0]["epoch"]}
        | {key: mean_count(seeds, key) for key in ("samples", "updates")}
        | _means(seeds)
        for seeds in zip(*(run["stages"] for run in done), strict=True)
    ]
    last = stages[-1] if stages else {}
    others = {key: [run[key] for run in done] for key in ("validation", "in_distribution")}
    return {
        "arm": arm.name,
        "like": arm.like,
        "changes": arm.changes,
        "same_as": None if same_as == arm.name else same_as,
        **{
            k: float(np.mean(own)) if own and None not in own else None for k, own in others.items()
        },
        "seeds": len(done),
        "by_seed": {str(run["seed"]): run["accuracy"] for run in done},
        **{key: last.get(key) for key in ("accuracy", "interval", "levels", "updates")},
        "stages": stages,
    }


def _means(seeds: Sequence[Json]) -> Json:
    found = estimate([seed["accuracy"] for seed in seeds], ACCURACIES)
    levels = [seed["levels"] for seed in seeds if seed["levels"]]
    by_level = np.mean(levels, axis=0).tolist() if levels else None
    return {"accuracy": found.mean, "interval": found.interval, "levels": by_level}


def _by_level(verdict: Json, done: ByArm) -> list[float] | None:
    """The paired difference on each level."""
    a, b = ({r["seed"]: r["levels"] for r in done[verdict[k]]} for k in ("arm", "against"))
    paired = [np.subtract(a[seed], b[seed]) for seed in a if a[seed] and seed in b]
    return np.mean(paired, axis=0).tolist() if paired else None


def _ramp(cell: Cell, count: int) -> list[int] | None:
    rules = cell.curriculum
    if rules.pacing != "stages":
        # Its plug-in may have gone since.
        with suppress(InputError):
            return ramped(
                ramp_named(rules.pacing), rules.start, rules.ramp, cell.student.epochs, count
            )
    return None


def _check(done: ByArm, levels: Levels) -> Json | None:
    by_seed = [run["levels"] for run in done["baseline"] if run["levels"]]
    return asdict(check_levels(by_seed, levels.sizes)) if by_seed else None


def group_records(
    files: Files, design: Design, cell: Cell, names: Sequence[str], data: Snapshot
) -> list[Json]:
    if not uses_groups(design):
        return []
    return groups_with_sizes(cell, names, data.open(files, "train").labels)


def groups_with_sizes(cell: Cell, names: Sequence[str], labels: Ints) -> list[Json]:
    groups = zip(group_names(cell), groups_of(cell, names, labels), strict=True)
    return [
        {"name": name, "tasks": len(own), "samples": int(np.isin(labels, own).sum())}
        for name, own in groups
    ]
