"""The kinds of address match, and a report's count of each."""

from collections import Counter
from collections.abc import Sequence

from proxygap.tasks.report.manifest import SourceRecord

# By value of `geocode_match`, in display order.
MATCH_DESCRIPTIONS = {
    "exact": "tract: the street matched exactly",
    "partial": "tract: the street's suffix or direction was completed",
    "corrected": "tract: the street's spelling was corrected",
    "ambiguous": "no tract: the address fits several",
    "number_not_found": "no tract: the house number is in no range of the street",
    "street_not_found": "no tract: the street is not in the ZIP code",
    "zip_not_indexed": "no tract: the index lacks the ZIP code",
    "no_zip": "no tract: there is no ZIP code",
    "no_house_number": "no tract: there is no house number",
    "po_box": "no tract: a post office box",
    "no_address": "no tract: the address is blank",
    "tract_given": "not geocoded: the row has a tract or coordinates",
}


def count_address_matches(sources: Sequence[SourceRecord]) -> list[tuple[str, int, float]]:
    """Each kind's description, and its count and share of the rows read. Empty if no address index was used."""
    counts = sum((Counter(source.address_matches) for source in sources), Counter[str]())
    kinds = dict.fromkeys([*filter(counts.get, MATCH_DESCRIPTIONS), *counts])
    return [
        (MATCH_DESCRIPTIONS.get(kind, kind), counts[kind], counts[kind] / counts.total()) for kind in kinds
    ]
