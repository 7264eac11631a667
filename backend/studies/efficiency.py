"""Data efficiency: a verdict at each stage, and the updates that it takes to reach an accuracy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, EpochRow, Json, Study
from stepwell.backend.runs.queries import epochs_of
from stepwell.backend.studies.headlines import DIFFERENT
from stepwell.backend.studies.queries import design_of, places_in_cell
from stepwell.backend.studies.verdicts import Comparisons
from stepwell.curriculum.verdicts import Pair, identical, judge_family
from stepwell.study.arms import LOGGED

Epochs = Mapping[int, Sequence[EpochRow]]
"""One arm's finished runs, by seed."""
USUAL_TARGET = 0.9
"""Of the best arm's final accuracy."""


def efficiency_view(session: Session, study_id: int, number: int, target: float | None) -> Json:
    design, places = (
        design_of(get(session, Study, study_id)),
        places_in_cell(session, study_id, number),
    )
    cell = list(design.cells())[number]
    comparisons, rows = (
        Comparisons(design, cell, places),
        epochs_of(session, [p.run_id for p in places]),
    )
    arms = {
        arm: {seed: rows[run.id] for seed, run in runs.items() if run.job.state == FINISHED}
        for arm, runs in comparisons.runs.items()
    }
    finals = [np.mean([run[-1].accuracy for run in own.values()]) for own in arms.values() if own]
    if target is None:
        target = math.floor(100 * USUAL_TARGET * max(finals, default=0)) / 100
    ends = cell.stage_ends
    # An arm with other epochs or bins has other stages, which cannot be set side by side.
    same = {arm for arm in arms if cell.under(design.arm(arm)).stage_ends == ends}
    last = {(v["arm"], v["against"]): v for v in comparisons.verdicts()}
    table: list[Json] = []
    for control, family in comparisons.families.items():
        family = [arm for arm in family if {arm, control} <= same]
        earlier = _earlier_stages(
            comparisons, arms, family, control, ends[:-1], sorted(design.seeds)
        )
        table += [
            {"arm": arm, "against": control, "stages": [*earlier[arm], last[arm, control]]}
            | {"sides": [f"{study_id}:{number}:{side}" for side in (arm, control)]}
            for arm in family
        ]
    table.sort(key=lambda row: list(last).index((row["arm"], row["against"])))
    paced = (run for arm in same if design.arm(arm).is_paced for run in arms[arm].values())
    size = places[0].data.sizes["train"]
    shares = {tuple(round(run[end - 1].samples / size, 2) for end in ends) for run in paced}
    staged = bool(places[0].scoring) and any(design.arm(arm).like != LOGGED for arm in arms)
    return {
        "cell": number,
        "stage_ends": ends,
        "shares": list(shares.pop()) if len(shares) == 1 else None,
        "headline": _headline(table, None if staged else ends),
        "staged": staged,
        "verdicts": table,
        "target": target,
        "reaching": [{"arm": arm} | _reaching(own, target) for arm, own in arms.items() if own],
    }


def _earlier_stages(
    comparisons: Comparisons, arms: Mapping[str, Epochs], family: Sequence[str], control: str,
    ends: Sequence[int], seeds: Sequence[int],
) -> dict[str, list[Json]]:  # fmt: skip
    """All of a control's arms at all of these stages are one family for Holm's correction."""

    def at(arm: str, end: int) -> dict[int, float]:
        return {seed: run[end - 1].accuracy for seed, run in arms[arm].items()}

    found, open_ = {}, []
    for arm in family:
        paired = [
            (run, arms[control][seed]) for seed, run in arms[arm].items() if seed in arms[control]
        ]
        for end in ends:
            if paired and all(_trace(a[:end]) == _trace(b[:end]) for a, b in paired):
                found[arm, end] = identical(arm, control, len(paired))
            else:
                open_.append((arm, end))
    pairs = [Pair(arm, at(arm, end), control, at(control, end), seeds) for arm, end in open_]
    found |= zip(open_, map(comparisons.cautious, judge_family(pairs)), strict=True)
    return {arm: [asdict(found[arm, end]) for end in ends] for arm in family}


def _headline(table: Sequence[Json], epochs: Sequence[int] | None) -> str | None:
    """Of the first comparison. Where the stages are not those of bins, it goes by `epochs`."""
    outcomes, *rest = [[verdict["outcome"] for verdict in row["stages"]] for row in table] or [[]]
    if set(outcomes) <= {"no-verdict"}:
        return None
    told = []
    for kind, word in {
        "better": "ahead",
        "unconfirmed": "ahead but unconfirmed",
        "worse": "behind",
    }.items():
        if stages := [
            str(epochs[n] if epochs else n + 1) for n, o in enumerate(outcomes) if o == kind
        ]:
            unit = ("epoch" if epochs else "stage") + "s" * (len(stages) > 1)
            told.append(f"{word} after {unit} {', '.join(stages)}")
    found = (
        f"is {', and '.join(told)}" if told else "shows no difference at any stage with these seeds"
    )
    text = f"Against {table[0]['against']}, {table[0]['arm']} {found}."
    if others := sum(any(outcome in DIFFERENT for outcome in own) for own in rest):
        text += f" Other comparisons that differ at some stage: {others} of {len(rest)}."
    return text


def _trace(epochs: Sequence[EpochRow]) -> list[tuple[float | None, bytes]]:
    """Two runs that agree on this to the last bit have seen the same batches."""
    return [(row.train_loss, row.correct) for row in epochs]


def _reaching(runs: Epochs, target: float) -> Json:
    """Measured at the ends of epochs. There is a mean only if every seed gets there."""
    first = {
        str(seed): next((row.updates for row in run if row.accuracy >= target - 1e-12), None)
        for seed, run in runs.items()
    }
    reached = [updates for updates in first.values() if updates is not None]
    mean = float(np.mean(reached)) if len(reached) == len(first) else None
    return {"updates": mean, "by_seed": first, "reached": len(reached), "seeds": len(first)}
