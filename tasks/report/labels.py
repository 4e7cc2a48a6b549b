"""Labels for readers, in place of the column names and codes that the tables store."""

from proxygap.tasks.domain.lenders import get_lender_name
from proxygap.tasks.domain.published_layouts import load_published_categories, normalize_header
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.report.schema import get_segment_column_name

ACRONYMS = {"apr", "aus", "cltv", "dti", "fico", "hoepa", "id", "lei", "ltv", "md", "msa", "zip"}
OUTCOME_PHRASES = {
    "approval": "approval rate",
    "withdrawal": "withdrawal rate",
    "model_approval": "model approval rate",
    "repayment": "repayment rate",
}
ESTIMATOR_PHRASES = {"map": "MAP"}


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def join_words(names: list[str], conjunction: str = "and") -> str:
    """Join `names` as in "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def pluralize_noun(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_column_name(name: str) -> str:
    """A header as words, for use within a sentence."""
    return " ".join(word.upper() if word in ACRONYMS else word for word in name.split("_"))


def format_estimator_name(row: Row) -> str:
    if row.get("threshold") is not None:
        return f"threshold {row['threshold']:g}"
    return ESTIMATOR_PHRASES.get(row["estimator"], str(row["estimator"]))


def format_code(column: str, code: str, manifest: Manifest) -> str:
    """The publisher's label for `code` in a HMDA field, or the lender's name for an LEI, or else `code`."""
    key = normalize_header(column)
    if key == "lei":
        return get_lender_name(code) or code
    entry = load_published_categories().get(("hmda", key), {}) if manifest.is_hmda else {}
    return str(entry.get("labels", {}).get(code, [code])[0])


def add_outcome_labels(outcome: Row, manifest: Manifest) -> dict[str, object]:
    """A row of the outcomes table with `phrase`, for within a sentence, and `label`, which says if it is adjusted."""
    name = outcome["adjusts"] or outcome["outcome"]
    phrase = OUTCOME_PHRASES.get(name) or format_column_name(name)
    for spec in manifest.column_specs:
        for token, category in spec.categories.items():
            if name == f"{spec.name}={category}":
                label = spec.code_labels.get(token, [category])[0]
                phrase = f"share with {format_column_name(spec.name)} {label}"
    label = capitalize_first(phrase) + (", adjusted" if outcome["adjusts"] else "")
    return {**outcome, "phrase": phrase, "label": label}


def format_segment(row: Row, manifest: Manifest) -> str:
    """The values of a row's segment. One that is only a number is preceded by its column's name."""
    labels = []
    for name in manifest.settings.by:
        value = row[get_segment_column_name(name)]
        label = format_code(name, value, manifest)
        is_self_explanatory = label != value or (len(value) > 3 and any(map(str.isalpha, value)))
        labels.append(label if is_self_explanatory else f"{format_column_name(name)} {label}")
    return capitalize_first(", ".join(labels))


def describe_segment_columns(manifest: Manifest) -> str:
    return join_words([format_column_name(name) for name in manifest.settings.by])
