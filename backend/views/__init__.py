"""The data of each page, as plain JSON. The API returns it, and the pages draw it."""
