"""Templates, styles, scripts and figures. It draws the JSON that it is given, and fetches none."""
