"""Wake-up calls through Celery. A message names no job, so a lost or doubled one is harmless."""

import os
import sqlite3
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from stepwell.backend.db.tables import ANY, GPU

WAKE = "stepwell.wake"
TIMEOUT = 2
POLL_SECONDS = 0.2


class Broker:
    """With no URL, messages go through an SQLite file of their own in `home`."""

    def __init__(self, url: str | None, home: Path) -> None:
        self._home = home
        self._file = None if url else home / "broker.db"
        self._url = url or f"sqla+sqlite:///{self._file}"

    @cached_property
    def app(self) -> Any:
        from celery import Celery

        # These are some other project's, yet Celery would put them before any setting given here.
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            os.environ.pop(name, None)
        app = Celery("stepwell", broker=self._url, set_as_current=False, fixups=[])
        app.conf.update(
            task_ignore_result=True,
            task_publish_retry=False,
            task_default_queue=ANY,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
        )
        # Either way, a busy worker must not take a message that an idle one could answer.
        if self._file:
            from kombu.transport.sqlalchemy import Transport

            # As a transport option, this would be handed to create_engine, which refuses it.
            Transport.polling_interval = POLL_SECONDS
            app.conf.task_acks_late = True
            self._create_queues(app)
        else:
            app.conf.worker_disable_prefetch = True
        return app

    def top_up(self, queue: str, wanted: int) -> None:
        """Publish until the queue holds `wanted` messages. Raises when the broker is down."""
        timeouts = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT, "max_retries": 0}
        options = {} if self._file else timeouts
        with self.app.connection_for_write(transport_options=options) as connection:
            depth = connection.default_channel.queue_declare(queue).message_count
            for _ in range(wanted - depth):
                self.app.send_task(WAKE, queue=queue, connection=connection)
        if self._file and wanted > depth:
            # This transport only hides a delivered message.
            with closing(sqlite3.connect(self._file)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE NOT visible")

    def _create_queues(self, app: Any) -> None:
        """Processes that start together would race to create the tables."""
        with FileLock(self._home / "start.lock"), app.connection_for_write() as connection:
            for queue in (ANY, GPU):
                connection.default_channel.queue_declare(queue)
