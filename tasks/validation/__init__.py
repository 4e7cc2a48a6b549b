"""Every data-quality rule: a check on the data's values that stops a run or warns.

To add a rule (`proxy_coverage.py` is an example):

1. Assign a `Rule` to a module-level constant in this package, in one module per subject. The registry imports every
   module here, so there is no list to edit. Modules import only `stats`, `domain` and `common`.
2. Its `check` takes plain counts or arrays, and each of its `thresholds`, as keyword arguments. It returns the
   parameters of `message` if the data fails, and None if it passes. Its docstring is its entry in docs/validation.md.
   Parameters are JSON values and hold no applicant data. One named `outcome` fills that column of issues.parquet.
   `message` is a `str.format` template, in which `{headers:list}` quotes the items of a list.
   A warning that could not change a finding sets `affects_findings=False`, and so stays off the report's first page.
3. Call `RULE.evaluate(count=...)`. An error raises `InputError`, with the rule's `code` and any `details=`.
   A warning is returned as a list of zero or one `Issue`. Add it to the issues of its stage:

   - reading: `SourceProfile.issues`, which also reach a backfill's reports, `score` and `calibrate`
   - census join: `CensusProvenance.issues`, likewise
   - outcomes: `PreparedOutcome.issues`, or the result of `outcomes/column_checks.py`
   - any other step: the list `issues` in `flows/pipeline.py`
   - from the report's own tables: `report/checks.py`

4. In `tests/rule_examples/<the module's name>.py`, add `EXAMPLES[code] = (failing arguments, passing arguments)`.
   `tests/tasks/validation/test_registry.py` runs both, and fails for a code that has none.
5. Run `make docs`, or `python -m proxygap.tasks.validation.registry > docs/validation.md`.
"""
