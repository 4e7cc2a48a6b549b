import numpy as np

TOTALS = {"totals": np.array([[1000.0], [4000.0]])}
EVEN, UNEVEN, ONE_SIDED = (np.array([[missing], [400.0]]) for missing in (100, 200, 950))
EXAMPLES = {
    "uneven_places": (TOTALS | {"without_area": UNEVEN}, TOTALS | {"without_area": EVEN}),
    "one_sided_places": (
        TOTALS | {"without_area": EVEN, "without_tract": ONE_SIDED},
        TOTALS | {"without_area": UNEVEN, "without_tract": UNEVEN},
    ),
    "one_sided_names": (TOTALS | {"missing": ONE_SIDED}, TOTALS | {"missing": UNEVEN}),
    "one_sided_reports": (TOTALS | {"missing": ONE_SIDED}, TOTALS | {"missing": UNEVEN}),
}
