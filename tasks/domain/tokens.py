"""The tokens that mean a missing value, and the normal form in which codes and words are compared."""

import re
import unicodedata

# What spreadsheets, statistics packages and databases write for a missing value, in their own letter case.
_EXPORTED_TOKENS = ("", "NA", "NaN", "nan", "<NA>", "N/A", "n/a", "#N/A", "\\N", "(null)", "NULL")
# What a person types for a missing value, but may also mean literally.
_TYPED_TOKENS = ("none", "-", "--", ".")

# Each set below is in lower case, except MISSING_NAME_TOKENS.

# A segment's label. A typed token stays a label: "none" or "-" may be a real value of a --by column.
MISSING_LABEL_TOKENS = frozenset(token.lower() for token in _EXPORTED_TOKENS)
# A code, number, date or id.
MISSING_TOKENS = MISSING_LABEL_TOKENS | {*_TYPED_TOKENS, "n.a.", "nat", "?"}
# An applicant's name. The comparison is case-sensitive, because Na, Nan, Null and NULL are names.
MISSING_NAME_TOKENS = frozenset({*_EXPORTED_TOKENS, "None"}) - {"NULL"}
# A co-applicant's name, which most rows lack. A surname is tested only on rows with no first name.
NO_CO_APPLICANT_TOKENS = frozenset({*_TYPED_TOKENS, "null", "0", "not applicable", "no co-applicant"})


def normalize_token(text: str) -> str:
    """The form in which codes and words are compared, or "" for one of MISSING_TOKENS.

    01, 1.0 and 1 are equal in it, as are "Declined" and "DECLINED".
    """
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if number := re.fullmatch(r"0*([0-9]+?)(?:[.,](?:00?|0{4,}))?", text):  # 1.000 may be a thousand
        return number[1]
    return "" if text in MISSING_TOKENS else text


def normalize_label_token(text: str) -> str | None:
    """The form in which an expression compares labels, or None for one of MISSING_LABEL_TOKENS."""
    label = text.strip().lower()
    return None if label in MISSING_LABEL_TOKENS else normalize_token(text) or label
