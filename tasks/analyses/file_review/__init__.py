"""Comparative file review: which loan files to pull, from the control model of an adjusted gap."""
