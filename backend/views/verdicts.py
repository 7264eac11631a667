"""Which arms of a cell are compared with which, and what a reader must know beside each verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from stepwell.backend.store.tables import ACTIVE, FINISHED, Json, StudyRun
from stepwell.curriculum.verdicts import Verdict, judge
from stepwell.study.arms import BEFORE_REVIEW

EFFECT_NAMES = {
    "ordering": "Ordering effect",
    "pacing": "Pacing effect",
    "whole": "Whole effect",
    "review": "Effect of the review",
}
OUTCOME_WORDS = {
    "better": "helped",
    "worse": "hurt",
    "no-difference": "made no difference that these seeds can show",
    "no-verdict": "has no verdict",
}


class Comparisons:
    """The places of one cell of a study, by arm in the study's order."""

    def __init__(self, places: Sequence[StudyRun], arms: Sequence[str], bins: int) -> None:
        self.places: dict[str, list[StudyRun]] = {arm: [] for arm in arms}
        for place in places:
            self.places[place.arm].append(place)
        self._seeds = sorted({place.seed for place in places})
        self._easiest_first = ("curriculum", "".join(map(str, range(1, bins + 1))))
        first_with: dict[int, str] = {}
        self.same_as = {
            arm: first_with.setdefault(own[0].run_id, arm) for arm, own in self.places.items()
        }
        """Each arm's first namesake: `curriculum` and `12345` are one run, and count once."""

    def accuracy(self, arm: str) -> dict[int, float]:
        done = (place for place in self.places[arm] if place.run.job.state == FINISHED)
        return {place.seed: place.run.job.result["accuracy"] for place in done}

    def verdicts(self) -> list[Json]:
        """Each control's arms are one family for Holm's correction."""
        found = [
            self._record(verdict)
            for control, arms in self._families().items()
            for verdict in judge(
                {arm: self.accuracy(arm) for arm in arms},
                control,
                self.accuracy(control),
                self._seeds,
            )
        ]
        order = [*EFFECT_NAMES, None]
        return sorted(found, key=lambda verdict: order.index(verdict["effect"]))

    def _families(self) -> dict[str, list[str]]:
        arms = [arm for arm, first in self.same_as.items() if first == arm]
        ordered = [arm for arm in arms if arm not in ("baseline", "pacing", BEFORE_REVIEW)]
        families = {"pacing": ordered, BEFORE_REVIEW: [arm for arm in arms if arm == "baseline"]}
        # With a pacing arm, the other orders answer to it alone: against the baseline as well,
        # a hundred orders would drown the pacing effect in their correction.
        named = [arm for arm in ordered if not arm.isdigit() or arm in self._easiest_first]
        families["baseline"] = ["pacing", *named] if "pacing" in arms else ordered
        return {control: own for control, own in families.items() if own and control in arms}

    def _record(self, verdict: Verdict) -> Json:
        arm = "curriculum" if verdict.arm in self._easiest_first else verdict.arm
        effect = {
            ("curriculum", "pacing"): "ordering",
            ("pacing", "baseline"): "pacing",
            ("curriculum", "baseline"): "whole",
            ("baseline", BEFORE_REVIEW): "review",
        }.get((arm, verdict.against))
        both = [*self.places[verdict.arm], *self.places[verdict.against]]
        return asdict(verdict) | {
            "effect": effect,
            "title": EFFECT_NAMES.get(effect or "", f"{verdict.arm} against {verdict.against}"),
            "provisional": any(place.run.job.state in ACTIVE for place in both),
            "notes": self._notes(verdict.arm, verdict.against),
        }

    def _notes(self, arm: str, against: str) -> list[str]:
        """What else differs between the paired runs."""
        pairs = [
            (one.run, other.run, one.seed)
            for one, other in zip(self.places[arm], self.places[against], strict=True)
            if one.run.job.state == other.run.job.state == FINISHED
        ]
        notes = []
        if pairs:
            mine, theirs = (run.job.result["updates"] for run in pairs[0][:2])
            if mine != theirs:
                notes.append(f"Unequal budgets: {arm} had {mine:,} updates, {against} {theirs:,}.")
        mixed: dict[str, list[int]] = defaultdict(list)
        for one, other, seed in pairs:
            for name, value in one.environment.items():
                if name != "stepwell" and other.environment.get(name) != value:
                    mixed[name.replace("_", " ")].append(seed)
        if mixed:
            seeds = ", ".join(map(str, sorted({seed for own in mixed.values() for seed in own})))
            notes.append(f"Paired runs differ in {', '.join(mixed)} (seeds: {seeds}).")
        return notes


def headline(verdicts: Sequence[Json]) -> str | None:
    """The answer in a line, from the verdicts that have one."""
    found = {v["effect"]: v["outcome"] for v in verdicts if v["effect"] and v["seeds"]}
    if "ordering" in found and "pacing" in found:
        order, pace = found["ordering"], found["pacing"]
        if order == pace == "no-difference":
            return "Neither the order nor the pacing made a difference that these seeds can show."
        if order != "no-verdict" or pace != "no-verdict":
            return f"The order {OUTCOME_WORDS[order]}. The pacing {OUTCOME_WORDS[pace]}."
    subjects = {"review": "The review", "ordering": "The order", "pacing": "The pacing"}
    judged = [verdict for verdict in verdicts if verdict["outcome"] != "no-verdict"]
    if len(judged) == 1:
        subject = subjects.get(judged[0]["effect"], f"The arm {judged[0]['arm']}")
        return f"{subject} {OUTCOME_WORDS[judged[0]['outcome']]}."
    if judged:
        better, worse = (sum(v["outcome"] == o for v in judged) for o in ("better", "worse"))
        return f"Of {len(judged)} comparisons, {better} came out better and {worse} worse."
    paired = any(verdict["seeds"] for verdict in verdicts)
    return "A verdict takes at least two seeds that differ." if paired else None
