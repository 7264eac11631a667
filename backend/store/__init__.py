"""The database: its tables, and all SQL but the queue's."""
