"""Data in, Plotly figure out. Figures are plain dicts, which are quick to build and to send."""
