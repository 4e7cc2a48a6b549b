"""Downloads of public HMDA and census files."""
