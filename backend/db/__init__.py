"""The database: its tables, and all SQL but the queue's."""

# So that the metadata is whole, whichever tables are asked for.
