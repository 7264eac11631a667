"""The tables by which files are removed safely. A change here needs a migration too."""

from sqlalchemy.orm import Mapped, mapped_column

from stepwell.backend.db.tables import NEVER_REUSE_IDS, Table


class FileLock(Table):
    """Work that needs a stored file has a shared lock on it, and its removal an exclusive one."""

    __tablename__ = "file_locks"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(index=True)
    owner: Mapped[str]
    exclusive: Mapped[bool]
    job_id: Mapped[int | None]
    """A job's lock lasts while the job runs, and any other until it `expires`."""
    expires: Mapped[float | None]


class Trash(Table):
    """A stored file that goes once it is not locked, unless some row refers to it by then."""

    __tablename__ = "trash"
    __table_args__ = NEVER_REUSE_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    due: Mapped[float] = mapped_column(default=0.0)
    """After a failure, when to try again."""
    error: Mapped[str | None]
