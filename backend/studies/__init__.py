"""The Studies page, and a study's Results, Tasks, Data efficiency and Bin orders."""
