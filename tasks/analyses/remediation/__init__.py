"""Remediation: what an adverse gap in a rate cost each contract, and the fund that would repay it."""
