"""Reads questions and answers from VQA's JSON, JSON Lines or a table, and joins them."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stepwell.arrays.importing import as_text, split_mentioned, split_named, without_variants
from stepwell.curriculum.streams import Streams
from stepwell.errors import InputError
from stepwell.frontend.wording import counted
from stepwell.tables import TABLE_SUFFIXES, Table, find_column, need_column, plain, read_table
from stepwell.worker.importers.source import Context
from stepwell.worker.importers.splits import TEST_SHARE
from stepwell.worker.importers.table_files import (
    JSON_SUFFIXES,
    cell_text,
    is_json_lines,
    json_lines,
    json_value,
    opened_json,
)
from stepwell.worker.importers.tree import FileTree

FIELDS = {
    "questionid": "id", "question": "question", "answer": "answers", "answers": "answers",
    "multiplechoiceanswer": "main", "questiontype": "type", "type": "type",
    "answertype": "answer_type", "split": "split", "imageid": "image_id",
    **dict.fromkeys(("image", "img", "file", "filename", "path", "imagepath"), "image"),
}  # fmt: skip
ANSWER_FIELDS = {"answer", "answer_confidence", "answer_id"}
LOOK_AHEAD = 1 << 16


class Record(NamedTuple):
    """A question, its annotation, or both. What it lacks is empty."""

    table: Table
    row: int
    split: str
    id: str = ""
    question: str = ""
    answers: tuple[str, ...] = ()
    main: str = ""
    type: str = ""
    answer_type: str = ""
    image: str = ""
    """A file, as it is written there."""
    image_id: str = ""

    @property
    def where(self) -> str:
        which = f"question {self.id}" if self.id else f"row {self.row}"
        return f"{self.table.name}, {which}"


@dataclass(frozen=True)
class QuestionSource:
    tree: FileTree
    records: list[Record]
    files: list[str]
    """Those that the records come from."""


def read_questions(tree: FileTree, context: Context) -> QuestionSource | None:
    records: list[Record] = []
    files, whole = [], []
    for file in tree.ending(*TABLE_SUFFIXES, *JSON_SUFFIXES):
        read = _json_records if file.lower().endswith(JSON_SUFFIXES) else _table_records
        before = len(records)
        for record in read(tree.root / file, as_text(file), context):
            records.append(record)
            if len(records) % 4096 == 0:
                context.check_count(len(records) // 2)
                context.progress(0, 0)
        if len(records) > before:
            files.append(file)
            whole += [file] * bool(records[before].question and records[before].answers)
    variants = {*whole} - {*without_variants(whole)}
    names = {*map(as_text, variants)}
    records = [record for record in records if record.table.name not in names]
    return QuestionSource(tree, records, sorted({*files} - variants)) if records else None


def _table_records(path: Path, name: str, context: Context) -> Iterator[Record]:
    table = None
    # What is no table of questions is left to the other formats, and to their messages.
    with suppress(InputError):
        table = read_table(path, ("file", "question", "answer"), context.chosen_columns, name)
    if table is None or find_column(table.header, "question", name) is None:
        return
    header = table.header
    has_labels = context.find_column(header, "label", name) is not None
    if has_labels and "answer" not in map(plain, header):
        return
    columns = {
        "question": need_column(header, "question", name),
        "answers": need_column(header, "answer", name),
        "image": context.find_column(header, "file", name),
        "split": context.find_column(header, "split", name),
        **{role: find_column(header, role, name) for role in ("type", "answer_type")},
    }
    for line, cells in table.rows():
        yield _record(table, line, {k: cells[at] for k, at in columns.items() if at is not None})


def _json_records(path: Path, name: str, context: Context) -> Iterator[Record]:
    table = Table(path, name, "", [], 0)
    with opened_json(path, name) as file:
        start = file.read(LOOK_AHEAD)
    # easy-VQA has nothing but rows of question, answer and image number.
    if not re.search(r'(?i)"question(_id)?"\s*:|^\s*\[\s*\[\s*"[^"]*\?"', start):
        return
    rows: Any = json_lines(path, name, _compact)
    if not is_json_lines(name):
        whole = json_value(path, name, _compact)
        if isinstance(whole, dict):
            lists = (whole.get(key) for key in ("questions", "annotations"))
            whole = [row for rows in lists if isinstance(rows, list) for row in rows]
        rows = enumerate(whole, 1)
    for number, row in rows:
        if isinstance(row, list) and len(row) == 3:
            row = {"question": row[0], "answers": row[1], "image": f"images/{row[2]}.png"}
        if not isinstance(row, dict):
            raise table.error(number, "it is not a record of a question or of its answers.")
        yield _record(table, number, row)


def _compact(found: dict[str, Any]) -> Any:
    """VQA v2 has 6.6 million small objects that each hold one answer. Only its text is kept."""
    if isinstance(found.get("answer"), str) and {*found} <= ANSWER_FIELDS:
        return sys.intern(found["answer"])
    if "questions" in found or "annotations" in found:
        return found
    return {FIELDS[name]: value for key, value in found.items() if (name := plain(key)) in FIELDS}


def _record(table: Table, row: int, fields: dict[str, Any]) -> Record:
    def text(value: Any) -> str:
        if isinstance(value, dict | list):
            raise table.error(row, "a field that should be text holds a list or a record.")
        value = {True: "yes", False: "no"}[value] if isinstance(value, bool) else value
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        words = [] if value is None else str(value).split()
        return sys.intern(cell_text(table, row, " ".join(words)))

    given = fields.pop("answers", [])
    answers = tuple(filter(None, map(text, given if isinstance(given, list) else [given])))
    own = {name: text(value) for name, value in fields.items()}
    # VQA v2's questions are in the split of their file, whatever else they say.
    written, of_file = own.pop("split", ""), split_mentioned(table.name)
    split = (
        split_named(written) if written and not (of_file and "id" in own) else of_file or "train"
    )
    if split is None:
        raise table.error(row, f"the split “{written}” is not train, test or val.")
    return Record(table, row, split, answers=answers, **own)


def with_answers(records: Sequence[Record], context: Context) -> list[Record]:
    """Each question with the answers of the annotation that has its id in its split."""
    annotations = {(r.split, r.id): r for r in records if r.id and r.answers and not r.question}
    asked: dict[tuple[str, str], Record] = {}
    found, lacking, repeated = [], defaultdict(list), 0
    for record in records:
        if record.id and record.question:
            first = asked.setdefault((record.split, record.id), record)
            if first.question != record.question:
                raise InputError(f"{record.where}: another question has the same id.")
            if first is not record:
                repeated += 1
                continue
        if not record.answers and (annotation := annotations.get((record.split, record.id))):
            answered = {
                name: getattr(annotation, name)
                for name in ("answers", "main", "type", "answer_type")
            }
            record = record._replace(**answered, image_id=record.image_id or annotation.image_id)
        if record.question and record.answers:
            found.append(record)
        elif record.question or (record.split, record.id) not in annotations:
            lacking[record.table.name].append(record)
    for key in annotations.keys() - asked.keys():
        lacking[annotations[key].table.name].append(annotations[key])
    if not found:
        raise InputError(
            f"No question in {next(iter(lacking))} has an answer. Give the folder that holds both "
            "the questions and their annotations, with the split in each file's name."
        )
    used = {record.table.name for record in found} | {
        annotation.table.name for annotation in annotations.values()
    }
    context.report_unused(lacking.keys() - used)
    for record in (record for name in sorted(lacking.keys() & used) for record in lacking[name]):
        context.skip(record.where, f"it has no {'answer' if record.question else 'question'}")
    if repeated:
        context.warnings.append(f"Read once, though given twice: {counted(repeated, 'question')}.")
    return found


def assign_splits(records: Sequence[Record], context: Context) -> list[Record]:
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
        context.warnings.append(
            f"The source has no test split, so the questions on a seeded {TEST_SHARE:.0%} of the "
            "images are held out as one."
        )
    elif "test" not in present:
        context.warnings.append("The split “val” serves as the test split.")
    limits = {"train": context.options.limit_train, "test": context.options.limit_test}
    counts, found = Counter[str](), []
    for record in records:
        split = names.get(record.split, record.split)
        counts[split] += 1
        if counts[split] <= (limits.get(split) or counts[split]):
            found.append(record._replace(split=split))
    context.limits.check("max_samples", len(found), "samples")
    return sorted(found, key=lambda record: record.split != "train")


def _image_of(record: Record) -> object:
    return record.image or record.image_id or record.where
