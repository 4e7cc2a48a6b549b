"""The table of the proxy-variable screen."""

from proxygap.tasks.report.columns import COUNT, FLAG, NUMBER, TEXT, Column
from proxygap.tasks.report.table_specs import TableSpec

COLUMNS = {
    "model_input": Column(TEXT, "The column that was tested."),
    "levels": Column(COUNT, "Its categories, or bands."),
    "group_basis": Column(TEXT, "Whether the group was `reported` or came from the `proxy`."),
    "reveals_group": Column(
        NUMBER, "The share of the variance in group that the input explains, beyond chance."
    ),
    "moves_decision": Column(NUMBER, "The same, of the decision or score."),
    "strength": Column(NUMBER, "The geometric mean of the two."),
    "behind_proxy": Column(FLAG, "The proxy is built from this input, or from another level of geography."),
}


TABLES = {
    "stand_ins": TableSpec(
        "a model input, tested as a proxy variable for the group",
        (
            "attribute",
            "rank",
            "model_input",
            "levels",
            "group_basis",
            "reveals_group",
            "moves_decision",
            "strength",
            "p_value",
            "flagged",
            "behind_proxy",
            "note_code",
            "note",
        ),
    ),
}
