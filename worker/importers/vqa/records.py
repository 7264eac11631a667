"""Questions and answers as VQA's JSON, JSON Lines or a table holds them."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stepwell.arrays.importing import as_text, split_mentioned, split_named, without_variants
from stepwell.errors import InputError
from stepwell.tables import TABLE_SUFFIXES, Table, find_column, need_column, plain, read_table
from stepwell.worker.importers.json_files import (
    JSON_SUFFIXES,
    is_json_lines,
    json_lines,
    json_value,
    opened_json,
)
from stepwell.worker.importers.source import Request
from stepwell.worker.importers.table_files import cell_text
from stepwell.worker.importers.tree import Tree

FIELDS = {
    "questionid": "id", "question": "question", "answer": "answers", "answers": "answers",
    "multiplechoiceanswer": "main", "questiontype": "type", "type": "type",
    "answertype": "answer_type", "split": "split", "imageid": "image_id",
    **dict.fromkeys(("image", "img", "file", "filename", "path", "imagepath"), "image"),
}  # fmt: skip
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
    def place(self) -> str:
        where = f"question {self.id}" if self.id else f"row {self.row}"
        return f"{self.table.name}, {where}"


@dataclass(frozen=True)
class QuestionSource:
    tree: Tree
    records: list[Record]
    files: list[str]
    """Those that the records come from."""


def read_questions(tree: Tree, request: Request) -> QuestionSource | None:
    records: list[Record] = []
    files, whole = [], []
    for file in tree.ending(*TABLE_SUFFIXES, *JSON_SUFFIXES):
        read = _json_records if file.lower().endswith(JSON_SUFFIXES) else _table_records
        before = len(records)
        for record in read(tree.root / file, as_text(file), request):
            records.append(record)
            if len(records) % 4096 == 0:
                request.check_count(len(records) // 2)
                request.progress(0, 0)
        if len(records) > before:
            files.append(file)
            whole += [file] * bool(records[before].question and records[before].answers)
    variants = {*whole} - {*without_variants(whole)}
    names = {*map(as_text, variants)}
    records = [record for record in records if record.table.name not in names]
    return QuestionSource(tree, records, sorted({*files} - variants)) if records else None


def _table_records(path: Path, name: str, request: Request) -> Iterator[Record]:
    table = None
    # What is no table of questions is left to the other formats, and to their messages.
    with suppress(InputError):
        table = read_table(path, ("file", "question", "answer"), request.chosen_columns, name)
    if table is None or find_column(table.header, "question", name) is None:
        return
    header = table.header
    if request.find_column(header, "label", name) is not None and "answer" not in map(
        plain, header
    ):
        return
    columns = {
        "question": need_column(header, "question", name),
        "answers": need_column(header, "answer", name),
        "image": request.find_column(header, "file", name),
        "split": request.find_column(header, "split", name),
        **{role: find_column(header, role, name) for role in ("type", "answer_type")},
    }
    for line, cells in table.rows():
        yield _record(table, line, {k: cells[at] for k, at in columns.items() if at is not None})


def _json_records(path: Path, name: str, request: Request) -> Iterator[Record]:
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
    if isinstance(found.get("answer"), str) and {*found} <= {
        "answer",
        "answer_confidence",
        "answer_id",
    }:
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
        return (
            "" if value is None else sys.intern(cell_text(table, row, " ".join(str(value).split())))
        )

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
