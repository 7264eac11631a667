"""From records to whole questions, each in its split."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from stepwell.curriculum.streams import Streams
from stepwell.errors import InputError
from stepwell.worker.importers.phrases import counted
from stepwell.worker.importers.source import Request
from stepwell.worker.importers.splits import TEST_SHARE
from stepwell.worker.importers.vqa.records import Record


def joined(records: Sequence[Record], request: Request) -> list[Record]:
    """Each question with the answers of the annotation that has its id in its split."""
    notes = {(r.split, r.id): r for r in records if r.id and r.answers and not r.question}
    asked: dict[tuple[str, str], Record] = {}
    found, lacking, repeated = [], defaultdict(list), 0
    for record in records:
        if record.id and record.question:
            first = asked.setdefault((record.split, record.id), record)
            if first.question != record.question:
                raise InputError(f"{record.place}: another question has the same id.")
            if first is not record:
                repeated += 1
                continue
        if not record.answers and (note := notes.get((record.split, record.id))):
            own = {name: getattr(note, name) for name in ("answers", "main", "type", "answer_type")}
            record = record._replace(**own, image_id=record.image_id or note.image_id)
        if record.question and record.answers:
            found.append(record)
        elif record.question or (record.split, record.id) not in notes:
            lacking[record.table.name].append(record)
    for key in notes.keys() - asked.keys():
        lacking[notes[key].table.name].append(notes[key])
    if not found:
        raise InputError(
            f"No question in {next(iter(lacking))} has an answer. Give the folder that holds both "
            "the questions and their annotations, with the split in each file's name."
        )
    used = {record.table.name for record in found} | {note.table.name for note in notes.values()}
    request.not_used(lacking.keys() - used)
    for record in (record for name in sorted(lacking.keys() & used) for record in lacking[name]):
        request.skip(record.place, f"it has no {'answer' if record.question else 'question'}")
    if repeated:
        request.warnings.append(f"Read once, though given twice: {counted(repeated, 'question')}.")
    return found


def in_splits(records: Sequence[Record], request: Request) -> list[Record]:
    """`train`, `test` and perhaps `validation`, within the limits."""
    present = {record.split for record in records}
    if "train" not in present and len(present) > 1:
        raise InputError("None of the questions is in a split called train.")
    names = {"val": "validation" if "test" in present else "test"}
    if len(present) == 1:
        images = list(dict.fromkeys(_image_of(record) for record in records))
        order = Streams("import", 0).permutation(len(images), "test split")
        tested = {images[place] for place in order[: max(1, round(TEST_SHARE * len(images)))]}
        records = [r._replace(split="test" if _image_of(r) in tested else "train") for r in records]
        request.warnings.append(
            f"The source has no test split, so the questions on a seeded {TEST_SHARE:.0%} of the "
            "images are held out as one."
        )
    elif "test" not in present:
        request.warnings.append("The split “val” serves as the test split.")
    limits = {"train": request.options.limit_train, "test": request.options.limit_test}
    counts, found = Counter[str](), []
    for record in records:
        split = names.get(record.split, record.split)
        counts[split] += 1
        if counts[split] <= (limits.get(split) or counts[split]):
            found.append(record._replace(split=split))
    request.limits.check("max_samples", len(found), "samples")
    return sorted(found, key=lambda record: record.split != "train")


def _image_of(record: Record) -> object:
    return record.image or record.image_id or record.place
