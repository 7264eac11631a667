"""What is wrong with the disk or the database, in the same words for pages, commands and jobs."""

import errno
import os
import sqlite3

from sqlalchemy.exc import DBAPIError, OperationalError

from stepwell.errors import InputError

DISK_FULL = "The disk is full. Free some space, and try again."
BUSY = "The database is busy with other work. Try again in a moment."
UNREACHABLE = "The database cannot be reached. Try again in a moment."

NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
SQLITE_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
POSTGRES_FULL = "53100"
POSTGRES_BUSY = ("55P03", "40P01", "40001")
"""A lock that was not granted in time, a deadlock, and a conflict with another transaction."""
BUCKET_FULL = ("XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded")


def is_disk_full(error: BaseException) -> bool:
    """Whether that, on the disk of the files or of the database, is the error or its cause."""
    return _says_full(error) or (error.__cause__ is not None and is_disk_full(error.__cause__))


def is_outage(error: Exception) -> bool:
    """Whether the database went away, or ended a transaction that had stalled."""
    lost = isinstance(error, DBAPIError) and error.connection_invalidated
    return lost or isinstance(error, OperationalError)


def outage_message(error: OperationalError) -> str:
    if is_disk_full(error):
        return DISK_FULL
    locked = getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCK"))
    return BUSY if locked or getattr(error.orig, "sqlstate", None) in POSTGRES_BUSY else UNREACHABLE


def _says_full(error: BaseException) -> bool:
    if isinstance(error, InputError):
        return False
    if isinstance(reply := getattr(error, "response", None), dict):
        return reply.get("Error", {}).get("Code") in BUCKET_FULL
    return (
        getattr(error, "sqlite_errorcode", None) in SQLITE_FULL
        or getattr(error, "sqlstate", None) == POSTGRES_FULL
        or getattr(error, "errno", None) in NO_SPACE
        # safetensors gives the system's words, and no number.
        or any(f"{os.strerror(code)} (os error" in str(error) for code in NO_SPACE)
    )
