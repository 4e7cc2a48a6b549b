FILE = {"name": "branches.csv", "row_count": 10}
EXAMPLES = {"unlocated_branches": (FILE | {"unlocated_count": 6}, FILE | {"unlocated_count": 5})}
