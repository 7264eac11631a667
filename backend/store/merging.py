"""Copying one database's work into another, which may have work of its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from sqlalchemy import Table, delete, func, insert, select, update
from sqlalchemy.orm import Session

from stepwell.backend.store import tables
from stepwell.backend.store.accounts import has_users
from stepwell.backend.store.tables import FINISHED, RUNNING, WAITING, EpochRow, Job, Json, Run
from stepwell.backend.store.team_tables import TOKEN

SAME_ROW = {
    "users": ("login",),
    "credentials": ("digest",),
    "snapshots": ("key",),
    "datasets": ("snapshot_id", "created"),
    "decisions": ("dataset_id", "sample", "created"),
    "jobs": ("key",),
    "needs": ("job_id", "position"),
    "runs": ("job_id",),
    "epochs": ("run_id", "epoch"),
    "scorings": ("job_id",),
    "studies": ("dataset_id", "created"),
    "tags": ("study_id", "name"),
    "study_jobs": ("study_id", "job_id"),
    "study_runs": ("study_id", "cell", "arm", "seed"),
    "comparisons": ("created",),
    "comments": ("comparison_id", "created"),
    "shares": ("token",),
}
"""The tables in an order in which they can be filled, and the columns that tell a row again."""
PASSING = ("workers", "login_attempts")
"""Not copied. Nor are imports, sessions, invitations, or the epochs of an unfinished run."""
BATCH = 500


class Merger:
    """A table that is empty keeps the source's ids, so that links to its rows keep working."""

    def __init__(self, source: Session, target: Session) -> None:
        self._source, self._target = source, target
        self._ids: dict[str, dict[int, int]] = defaultdict(dict)
        self._had_users, self._finished = has_users(target), _finished_runs(source)
        self.added = Counter[str]()
        self.notes: list[str] = []

    def merge(self) -> "Merger":
        if self._had_users and has_users(self._source):
            self.notes.append("Its accounts are left out, since there are accounts here already.")
        self._take_over_results()
        for name in SAME_ROW:
            if not (self._had_users and name in ("users", "credentials")):
                self._copy(tables.Table.metadata.tables[name])
        return self

    def _take_over_results(self) -> None:
        """A finished job replaces an unfinished one with its key, but never a finished one."""
        here, others = {job.key: job for job in self._target.scalars(select(Job))}, 0
        for job in self._source.scalars(select(Job).where(Job.state == FINISHED)):
            if (own := here.get(job.key)) and own.state == FINISHED:
                others += own.result != job.result
            elif own:
                for name in ("state", "result", "checkpoint", "error", "done", "total", "ended"):
                    setattr(own, name, getattr(job, name))
                environment = select(Run.environment).where(Run.job_id == job.id)
                run = update(Run).where(Run.job_id == own.id).returning(Run.id)
                run_id = self._target.scalar(
                    run.values(environment=self._source.scalar(environment))
                )
                self._target.execute(delete(EpochRow).where(EpochRow.run_id == run_id))
        self._target.flush()
        if others:
            self.notes.append(
                f"Results that had also been computed here, with other numbers: {others:,}. Those "
                "of this Stepwell stand, so the added studies may differ a little from the backup."
            )

    def _copy(self, table: Table) -> None:
        same, target = [table.c[name] for name in SAME_ROW[table.name]], self._target
        found = target.execute(select(table.c.get("id", same[0]), *same))
        known = {tuple(key): own for own, *key in found}
        keep_ids, rows = not known, self._rows(table)
        while batch := list(islice(rows, 1 if "id" in table.c else BATCH)):
            keys = [tuple(row[column.name] for column in same) for row in batch]
            new = [row for row, key in zip(batch, keys, strict=True) if key not in known]
            self.added[table.name] += len(new)
            if "id" in table.c:
                old = batch[0]["id"]
                own = self._insert(table, new[0], keep_ids) if new else known[keys[0]]
                self._ids[table.name][old] = own
            elif new:
                target.execute(insert(table), new)
        if keep_ids and self._ids[table.name] and target.get_bind().dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, "id")
            last = func.greatest(func.max(table.c.id), func.nextval(sequence))
            target.execute(select(func.setval(sequence, last)).select_from(table))

    def _rows(self, table: Table) -> Iterator[Json]:
        """With the target's ids for the rows that they refer to."""
        every = select(table).order_by(*table.primary_key).execution_options(yield_per=BATCH)
        for row in map(dict, self._source.execute(every).mappings()):
            if (
                (table.name == "jobs" and row["kind"] == "import")
                or (table.name == "credentials" and row["kind"] != TOKEN)
                or (table.name == "epochs" and row["run_id"] not in self._finished)
            ):
                continue
            for link in table.foreign_keys:
                if row[link.parent.name] is not None:
                    row[link.parent.name] = self._ids[link.column.table.name][row[link.parent.name]]
            yield row

    def _insert(self, table: Table, row: Json, keep_id: bool) -> int:
        if table.name == "jobs" and row["state"] != FINISHED:
            row |= {"checkpoint": {}, "done": 0}
            row["state"] = WAITING if row["state"] == RUNNING else row["state"]
        if table.name == "comparisons":
            row["items"] = list(map(self._item, row["items"]))
        if table.name == "datasets":
            row["name"] = self._free_name(table, row["name"])
        values = row if keep_id else {name: value for name, value in row.items() if name != "id"}
        made: int = self._target.scalars(insert(table).values(values).returning(table.c.id)).one()
        return made

    def _item(self, item: str) -> str:
        """One whose study or run is gone must not come to mean another."""
        ids = self._ids["runs" if item.startswith("run:") else "studies"]
        return re.sub(r"\d+", lambda number: str(ids.get(int(number[0]), 0)), item, count=1)

    def _free_name(self, table: Table, name: str) -> str:
        taken: set[Any] = {*self._target.scalars(select(table.c.name))}
        if name not in taken:
            return name
        new = next(new for n in count(2) if (new := f"{name[:190]} ({n})") not in taken)
        self.notes.append(f"The name “{name}” is taken, so its dataset is now “{new}”.")
        return new


def _finished_runs(session: Session) -> set[int]:
    return {*session.scalars(select(Run.id).join(Job).where(Job.state == FINISHED))}
