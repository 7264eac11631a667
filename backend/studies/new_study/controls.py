"""What a preset, a scale and a finished scoring do to the study form: each sets only its own."""

from stepwell.backend.db.tables import Dataset, Job, Json
from stepwell.backend.studies.new_study.form import OWN, Values, document_of, own_rows, values_of
from stepwell.methods.logged import LOGGED
from stepwell.modalities import DEFAULT, MODALITIES, modality_of, modality_of_subject
from stepwell.modalities.base import Modality
from stepwell.study.presets import SCALES, Preset, preset_named, presets
from stepwell.study.reading import DEFAULT_SEEDS

EXTERNAL_NAME = "My own runs"
COMMON_FIELDS = ("dataset", "seeds", "needs_gpu", "recorded.data", "scale")
"""The fields that mean the same for every kind of data."""


def presets_for(modality: Modality) -> dict[str, Preset]:
    subjects = modality.subjects if modality.models else ()
    return {name: preset for name, preset in presets().items() if preset.subject in subjects}


def preset_values(name: str, scale: str) -> Values:
    return values_of(preset_named(name).at(scale)) | {"preset": [name], "scale": [scale]}


def first_values(dataset: Dataset | None, scale: str) -> Values:
    """The form as it opens for a dataset."""
    modality = modality_of(dataset.snapshot.value) if dataset else DEFAULT
    uploads = dataset.extras.get("uploads", []) if dataset else []
    return _first_values(modality, scale, next(iter(uploads), ""))


def _first_values(modality: Modality, scale: str, upload: str) -> Values:
    """Its first preset's. Where no model here reads the data, the user trains and logs the arms."""
    if modality.models:
        return preset_values(next(iter(presets_for(modality))), scale)
    arms = {"shuffled": {"like": LOGGED}, "ordered": {"like": LOGGED, "against": "shuffled"}}
    own: Json = {"name": EXTERNAL_NAME, "seeds": DEFAULT_SEEDS, "arm": arms}
    own |= {"teacher": {"kind": "uploaded", "upload": upload}, "student": {"epochs": 10}}
    return values_of(own) | {"preset": [], "scale": []}


def with_dataset(values: Values, dataset: Dataset) -> Values:
    """A form that is still as it opened for another kind of data opens anew for this dataset.

    Any other stays as it is, since it would lose what was chosen.
    """
    scale, upload = _scale(values), values.get("teacher.upload", [""])[0]
    others = (each for each in MODALITIES.values() if each != modality_of(dataset.snapshot.value))
    own = {field: values[field] for field in ("name", *COMMON_FIELDS)}

    def choices(form: Values) -> tuple[list[str], Json]:
        return form["preset"], document_of(form | own | {"arms": sorted(form["arms"])}, {})

    if choices(values) in (choices(_first_values(each, scale, upload)) for each in others):
        return first_values(dataset, scale) | _common(values)
    return values


def with_preset(values: Values, name: str) -> Values:
    """It sets the arms and the settings that it names, and takes back those of the last preset."""
    scale, subject = _scale(values), values["subject"]
    new = preset_values(name, scale)
    last = preset_values(values["preset"][0], scale) if values["preset"] else {}
    named = preset_named(name).paths(scale)
    named |= {"subject", "view", "arms", "orders", "name", "preset"}
    if new["subject"] != subject:
        other_data = modality_of_subject(subject[0]) != modality_of_subject(new["subject"][0])
        students = (field for field in new if field.startswith("student."))
        named |= {*OWN, *(students if other_data else ["student.epochs"])}
    if new["own.name"] or (last and own_rows(last) == own_rows(values)):
        named |= {*OWN}
    kept = {
        field: own
        for field, own in values.items()
        if field not in named and (field in OWN or own != last.get(field))
    }
    return new | kept | _common(values)


def with_scale(values: Values, scale: str) -> Values:
    """It sets the size of the models that are trained, and what else the preset has at a scale."""
    subject, (other,) = values["subject"][0], {*SCALES} - {scale}
    sized = {f"{s}.{name}" for s, own in SCALES["laptop"][subject].items() for name in own}
    new, old = (
        preset_values(values["preset"][0], each)
        if values["preset"]
        else values_of(SCALES[each].get(subject, {}), subject)
        for each in (scale, other)
    )
    idle = "trained" not in values.get("teacher.kind", [])
    return values | {
        field: own
        for field, own in new.items()
        if field in sized or values.get(field) == old.get(field)
        if not (idle and field.startswith("teacher."))
    } | {"scale": [scale]}  # fmt: skip


def scale_of(values: Values) -> str | None:
    """The scale that the form is at: the one that would change nothing."""
    return next((s for s in SCALES if with_scale(values, s) == values | {"scale": [s]}), None)


def with_scoring(values: Values, job: Job, sections: tuple[str, ...]) -> Values:
    """It sets those of a scoring's settings whose fields begin with one of `sections`."""
    settings = {"teacher": job.spec["teacher"], "curriculum": job.spec}
    scored = values_of(settings | {"data": job.snapshot.value.derived})
    return values | {field: own for field, own in scored.items() if field.startswith(sections)}


def _scale(values: Values) -> str:
    return next(iter(values["scale"]), None) or scale_of(values) or "laptop"


def _common(values: Values) -> Values:
    """With the name, unless it is one that the form itself gave."""
    given = {"", EXTERNAL_NAME, *(preset.written["name"] for preset in presets().values())}
    fields = (*COMMON_FIELDS, *["name"] * (" ".join(values["name"]) not in given))
    return {field: values[field] for field in fields if values[field]}
