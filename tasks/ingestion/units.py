"""The median amount of each column by source, from which mixed units are detected."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.validation.column_values import MAX_DISCRETE_VALUES, MIXED_UNITS

SAMPLE_ROW_COUNT = 5_000


def record_typical_amounts(source: SourceProfile, rows: pa.Table) -> None:
    """Store the median distinct positive value of each continuous column whose unit the study does not declare."""
    for spec in source.column_specs:
        if spec.name not in source.typical_amounts and "unit" not in spec.study_keys:
            values = np.unique(rows[spec.column].to_numpy()[:: len(rows) // SAMPLE_ROW_COUNT + 1])
            amounts = values[values > 0]
            if len(amounts) > MAX_DISCRETE_VALUES:
                source.typical_amounts[spec.name] = float(np.median(amounts))


def validate_units(sources: Sequence[SourceProfile]) -> None:
    """Raise InputError if a column's typical amount differs between sources as it would in another unit."""
    for name in dict.fromkeys(name for source in sources for name in source.typical_amounts):
        medians = [
            (source.typical_amounts[name], source.name)
            for source in sources
            if name in source.typical_amounts
        ]
        MIXED_UNITS.evaluate(column=name, medians=medians)
