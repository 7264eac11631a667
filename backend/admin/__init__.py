"""Running a server: the Workers page, health, metrics, backup and restore."""
