"""Which arms of a cell are compared with which, and what a reader must know beside each verdict."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

from stepwell.backend.db.tables import ACTIVE, FINISHED, Json, Run, Study, StudyRun
from stepwell.backend.studies.headlines import headline
from stepwell.curriculum.statistics import spreads
from stepwell.curriculum.verdicts import Pair, Verdict, judge_family, unconfirmed
from stepwell.study.arms import BEFORE_REVIEW
from stepwell.study.controls import families, is_plain
from stepwell.study.design import Cell, Design

EFFECT_NAMES = {
    "ordering": "Ordering effect",
    "pacing": "Pacing effect",
    "whole": "Whole effect",
    "review": "Effect of the review",
}
EFFECTS = {
    ("curriculum", "pacing"): "ordering",
    ("pacing", "baseline"): "pacing",
    ("curriculum", "baseline"): "whole",
    ("dynamic", "random-tasks"): "ordering",
    ("random-tasks", "baseline"): "pacing",
    ("dynamic", "baseline"): "whole",
    ("baseline", BEFORE_REVIEW): "review",
}
NAMED_ORDERS = ("curriculum", "anti-curriculum", "fixed")

BySeed = Mapping[int, Run]


class Comparisons:
    """The runs of one cell of a study, by arm in the study's order."""

    def __init__(self, design: Design, cell: Cell, places: Sequence[StudyRun]) -> None:
        self._design, self._cell = design, cell
        self.runs: dict[str, dict[int, Run]] = {arm: {} for arm in design.arms}
        for place in places:
            self.runs[place.arm][place.seed] = place.run
        first: dict[int, str] = {}
        self.same_as = {
            arm: first.setdefault(runs[design.seeds[0]].id, arm) for arm, runs in self.runs.items()
        }
        """For each arm, the first that is the same run."""
        self.families = families(design, cell, self.same_as)
        self.orders = [
            arm.name
            for arm in map(design.arm, design.arms)
            if (arm.like.isdigit() or arm.like in NAMED_ORDERS)
            and not arm.changes
            and self.same_as[arm.name] == arm.name
        ]
        """The arms that differ in nothing but the order of their bins or groups."""
        in_digits = ([arm for arm in family if arm.isdigit()] for family in self.families.values())
        self.among_many = {arm for own in in_digits if len(own) > 1 for arm in own}
        """The orders that share their control with others, so that one may lead by luck."""

    def verdicts(self) -> list[Json]:
        """Each control's arms are one family for Holm's correction."""
        found = [
            self._record(self.cautious(verdict))
            for control in self.families
            for verdict in judge_family(self._pairs(control))
        ]
        order = [*EFFECT_NAMES, None]
        return sorted(found, key=lambda verdict: order.index(verdict["effect"]))

    def judged_as(self, arm: str, control: str, pair: Pair) -> Verdict:
        """One of these comparisons within its family, named and turned as `pair` is."""
        pairs, place = self._pairs(control), self.families[control].index(arm)
        pairs[place] = pair
        return judge_family(pairs)[place]

    def cautious(self, verdict: Verdict) -> Verdict:
        return unconfirmed(verdict) if verdict.arm in self.among_many else verdict

    def spreads(self) -> Json | None:
        """Between the orders that have a result, over the seeds that all of those have."""
        orders = [own for arm in self.orders if (own := final_accuracy(self.runs[arm]))]
        seeds = [s for s in sorted(self._design.seeds) if all(s in own for own in orders)]
        if len(orders) < 2 or len(seeds) < 2:
            return None
        found = spreads([[own[seed] for seed in seeds] for own in orders])
        return asdict(found) | {"seeds": len(seeds), "orders": len(orders)}

    def headline(self, verdicts: Sequence[Json]) -> str | None:
        many = len(self.orders) > 1 and any(arm.isdigit() for arm in self.orders)
        return headline(verdicts, self.spreads(), many)

    def _pairs(self, control: str) -> list[Pair]:
        theirs = self.runs[control]
        return [paired_runs(arm, self.runs[arm], control, theirs) for arm in self.families[control]]

    def _record(self, verdict: Verdict) -> Json:
        arm, control = map(self._design.arm, (verdict.arm, verdict.against))
        effects = (
            effect
            for (one, other), effect in EFFECTS.items()
            if is_plain(arm, self._cell, one) and is_plain(control, self._cell, other)
        )
        effect = next(effects, None)
        record = verdict_record(verdict, self.runs[arm.name], self.runs[control.name])
        mine, theirs = (self._cell.under(each).settings() for each in (arm, control))
        if differing := [path for path in mine if mine[path] != theirs[path]]:
            changes = "; ".join(
                f"{path} ({mine[path]} against {theirs[path]})" for path in differing
            )
            record["notes"].insert(0, f"Settings that differ: {changes}.")
        if effect is None:
            return record
        title = EFFECT_NAMES[effect] + f" of {arm.name}" * (arm.name in self.among_many)
        return record | {"effect": effect, "title": title}


def final_accuracy(runs: BySeed) -> dict[int, float]:
    return {s: run.job.result["accuracy"] for s, run in runs.items() if run.job.state == FINISHED}


def paired_runs(arm: str, mine: BySeed, against: str, theirs: BySeed) -> Pair:
    return Pair(
        arm, final_accuracy(mine), against, final_accuracy(theirs), sorted({*mine, *theirs})
    )


def verdict_record(verdict: Verdict, mine: BySeed, theirs: BySeed) -> Json:
    """With what else differs between the paired runs."""
    both = sorted(final_accuracy(mine).keys() & final_accuracy(theirs).keys())
    pairs = {seed: (mine[seed], theirs[seed]) for seed in both}
    notes = []
    if pairs and final_accuracy(mine).keys() != final_accuracy(theirs).keys():
        ours, others = (
            fmean(runs[s].job.result["accuracy"] for s in both) for runs in (mine, theirs)
        )
        notes.append(
            f"On the seeds that both have finished, {verdict.arm} has {ours:.2%} and "
            f"{verdict.against} {others:.2%}. An arm's own mean counts all its seeds."
        )
    if pairs:
        own, other = ([runs[s].job.result["updates"] for s in both] for runs in (mine, theirs))
        if own != other:
            a, b = (round(sum(counts) / len(counts)) for counts in (own, other))
            mean = " on average" * (len({*own}) > 1 or len({*other}) > 1)
            notes.append(
                f"Unequal budgets: {verdict.arm} had {a:,} updates{mean}, {verdict.against} {b:,}."
            )
    sides = ((verdict.arm, mine), (verdict.against, theirs))
    if logged := [
        name for name, runs in sides if any("logged" in r.job.spec for r in runs.values())
    ]:
        pairs = {}
        notes.append(
            f"Trained elsewhere: {' and '.join(logged)}. Stepwell cannot tell what else differs, "
            "such as the model."
        )
    mixed: dict[str, list[int]] = defaultdict(list)
    for seed, (one, twin) in pairs.items():
        for name, value in one.environment.items():
            if name != "stepwell" and twin.environment.get(name) != value:
                mixed[name.replace("_", " ")].append(seed)
    if mixed:
        seeds = ", ".join(map(str, sorted({seed for own in mixed.values() for seed in own})))
        notes.append(f"Paired runs differ in {', '.join(mixed)} (seeds: {seeds}).")
    return asdict(verdict) | {
        "effect": None,
        "title": f"{verdict.arm} against {verdict.against}",
        "provisional": any(run.job.state in ACTIVE for run in (*mine.values(), *theirs.values())),
        "notes": notes,
    }


def added_seeds_notes(study: Study) -> list[str]:
    note = f"Study {study.id} gained seeds after its launch, which makes a false verdict likelier."
    return [note] * bool(study.seeds_added)
