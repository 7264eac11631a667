"""The database: its tables, and all SQL but the queue's."""

# So that the metadata is whole, whichever tables are asked for.
from stepwell.backend.store import file_tables as file_tables
from stepwell.backend.store import team_tables as team_tables
