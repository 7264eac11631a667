"""The queue. The database is the truth, and a Celery message is only a wake-up call."""
