"""A report of several attributes holds what a report of each would."""

import numpy as np
import pandas as pd
from support import make_loans

import proxygap
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.directory import read_report
from proxygap.tasks.study import Study


def test_splitting_a_report_gives_each_single_attribute_report(tmp_path):
    loans = make_loans(3000).assign(sex=np.resize(["male", "female"], 3000))
    loans.loc[1::6, "action_taken"] = 3
    settings = {"attribute": ["race", "sex"], "by": "branch"}
    report = proxygap.run(loans, out=tmp_path / "report", page=False, excel=True, **settings)
    assert report.manifest["settings"] == Study(**settings).get_recorded_settings()
    assert report.accounting["rows"].sum() == len(loans)
    assert "Female applicants were approved" in repr(report) and "Black applicants were approved" in repr(
        report
    )
    summary = pd.read_excel(report.directory / "report.xlsx", "summary", index_col=0, engine="openpyxl")
    statuses = dict(zip(summary.loc["Area"], summary.loc["Underwriting"], strict=True))
    assert statuses["Black"].startswith("adverse") and statuses["Female"].startswith("adverse")

    for attribute, attribute_report in zip(
        settings["attribute"], split_attribute_results(read_report(report.directory)), strict=True
    ):
        expected = proxygap.run(loans, attribute=attribute, by="branch")
        assert all(
            attribute_report.manifest.to_dict()[key] == expected.manifest[key]
            for key in ("settings", "proxy")
        )
        for name in ("findings", "disparities", "outcomes"):
            pd.testing.assert_frame_equal(attribute_report.tables[name].to_pandas(), expected.tables[name])
