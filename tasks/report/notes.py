"""The column `note`, rendered from `note_code` after every estimate is final."""

import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS, MIN_REPORTED_APPLICATIONS
from proxygap.tasks.domain.notes import REFERENCE_NOTES, Note
from proxygap.tasks.report.columns import CODED_TEXT, TEXT

_ONE_SIDED_REPORTS = "the group is reported far more often for one outcome than for the other"
_FALLBACK = ", so this is `calibrated`"

SUPPRESSION_CAUSES = {
    Note.too_few: f"fewer than {MIN_PROXY_APPLICATIONS} applications",
    Note.too_few_reported: f"fewer than {MIN_REPORTED_APPLICATIONS} applications",
    Note.ruled_out: f"the reported data allows fewer than {MIN_PROXY_APPLICATIONS} applications",
    Note.impossible_rate: "the estimate is outside the possible range of a rate",
    Note.impossible_gap: "the estimate is beyond 100 percentage points",
    Note.undetermined: "too few distinct group probabilities to tell the groups apart",
    Note.unidentified: "too few applications to fit the controls, or the controls determine the group",
    Note.unfitted_threshold: "not fitted at this threshold, unless --threshold names it",
    Note.one_sided_proxy: "few rows of one outcome have a tract or proxy",
    Note.one_sided_reports_suppressed: _ONE_SIDED_REPORTS,
}
SUPPRESSION_CAUSES |= {
    gap_note: f"{SUPPRESSION_CAUSES[rate_note]} in the reference group"
    for rate_note, gap_note in REFERENCE_NOTES.items()
}
NOTE_TEXTS = {note: f"suppressed: {cause}" for note, cause in SUPPRESSION_CAUSES.items()} | {
    Note.weak_proxy: "the proxy says little about this group here, so the range is wide",
    Note.no_proxy_odds_ratio: "no odds ratio: the proxy says little about this group here",
    Note.impossible_ratio: "no ratios: an estimated rate is outside 0% to 100%",
    Note.exact_test: "small counts, so Fisher's exact test and exact intervals are used",
    Note.welch_test: "small groups, so Welch's t-test and t intervals are used",
    Note.reweighted: "one outcome more often lacks a tract or proxy, so the rows that have one are reweighted",
    Note.one_sided_names: "one outcome far more often lacks a name, so geography alone is used",
    Note.one_sided_reports: _ONE_SIDED_REPORTS,
    Note.one_sided_reports_fallback: _ONE_SIDED_REPORTS + _FALLBACK,
    Note.one_group_reports: f"the group is reported only for the reference group, or only for others{_FALLBACK}",
    Note.few_reports: f"too few applicants report their group to improve on the proxy{_FALLBACK}",
    Note.unlike_reports: "the proxy shows a different gap among those who do not report their group",
    Note.base_level: "base level: the other levels are measured from it",
    Note.separated: "separation: one outcome only, so no finite coefficient",
    Note.jointly_separated: "in the model, but it separates the outcome together with other terms, so its coefficient "
    "is not finite",
    Note.collinear: "omitted: collinear with earlier terms",
    Note.proxy_input: "the proxy is built from this, so it reveals the proxy by construction",
}


def render_notes(table: pa.Table) -> pa.Table:
    """`table` with the text of each `note_code` in `note`. Dictionary-encoded text stays encoded."""
    if "note_code" not in table.column_names:
        return table
    codes, texts = pa.array(NOTE_TEXTS.keys(), TEXT), pa.array(NOTE_TEXTS.values(), TEXT)
    chunks = [
        pa.DictionaryArray.from_arrays(chunk.indices, texts.take(pc.index_in(chunk.dictionary, codes)))
        for chunk in table["note_code"].cast(CODED_TEXT).chunks
    ]
    field = table.field("note")
    notes = pa.chunked_array(chunks, CODED_TEXT).cast(field.type)
    return table.set_column(table.schema.get_field_index("note"), field, notes)
