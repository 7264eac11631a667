"""HTML routes. Each page draws the data of its twin under /api/."""
