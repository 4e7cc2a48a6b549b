"""The methods that give an application its group probabilities."""

from collections import Counter
from enum import StrEnum

# Application counts by the basis of their probabilities: (geography level, names used). Either may be "none".
ProxyBases = Counter[tuple[str, str]]


class ProxyMethod(StrEnum):
    """The values are stored in the manifest."""

    geography = "geography"
    bisg = "BISG"
    bifsg = "BIFSG"
    cfpb = "CFPB's BISG"
    first_name = "first name"
    supplied = "supplied probabilities"
    none = "none"

    @property
    def uses_census(self) -> bool:
        return self in (ProxyMethod.geography, ProxyMethod.bisg, ProxyMethod.bifsg, ProxyMethod.cfpb)


def has_any_proxy(bases: ProxyBases) -> bool:
    """Return False if there are applications and none of them has group probabilities."""
    return list(bases) != [("none", "none")]
