"""The labels of the subsets of applications that are estimated separately."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from proxygap.tasks.common.parallel import cached_property

LABEL_TYPE = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True, kw_only=True)
class Segments:
    by: Sequence[str]  # the names given to --by
    values: Sequence[Sequence[str]]  # for each segment, a value per name in `by`; empty for the segment `all`

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> pa.Array:
        """Each segment's label, such as `state=CA, year=2023` or `all`."""
        labels = [
            ", ".join(f"{name}={value}" for name, value in zip(self.by, values, strict=False)) or "all"
            for values in self.values
        ]
        return pa.array(labels, LABEL_TYPE)

    @cached_property
    def value_arrays(self) -> dict[str, pa.Array]:
        """For each name in `by`, its value in each segment. It is null in the segment `all`."""
        return {
            name: pa.array([values[index] if values else None for values in self.values], LABEL_TYPE)
            for index, name in enumerate(self.by)
        }
