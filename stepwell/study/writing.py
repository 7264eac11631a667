"""From a Design back to a study file."""

from collections.abc import Mapping
from typing import Any

import tomli_w

from stepwell.study.design import Design
from stepwell.study.presets import preset_named
from stepwell.study.settings import CATALOGUE


def study_file(design: Design, recorded: Mapping[str, Any] | None = None) -> str:
    """Every setting that applies is spelled out, but for those left to a VQA model."""
    document = design.document()
    if "teacher" in document:
        document["teacher"] = _applying(document["teacher"], design)
    return tomli_w.dumps(document | ({"recorded": dict(recorded)} if recorded else {}))


def _applying(teacher: Mapping[str, Any], design: Design) -> dict[str, Any]:
    kinds = {*design.grid["teacher.kind"]}
    kinds |= {arm.changes.get("teacher.kind") for arm in design.own_arms.values()}
    return {
        name: teacher[name]
        for name, setting in CATALOGUE["teacher"].items()
        if not setting.about.kinds
        or kinds & {*setting.about.kinds}
        or teacher[name] != setting.default
    }


def preset_file(name: str, scale: str, dataset: str) -> str:
    preset = preset_named(name)
    document = {"name": "", "dataset": dataset} | preset.at(scale)
    return f"# {preset.about}\n{tomli_w.dumps(document)}"
