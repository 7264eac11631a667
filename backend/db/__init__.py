"""The database: its connection and its tables. Each feature has its own queries."""
