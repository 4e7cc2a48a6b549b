"""The examples in the manual's pages."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
CODE_BLOCK_PATTERN = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def list_code_blocks(page):
    """Each example's language and text."""
    return CODE_BLOCK_PATTERN.findall((ROOT / page).read_text())


def parse_commands(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()]


def list_page_commands(page):
    return [
        command
        for language, block in list_code_blocks(page)
        if language == "sh"
        for command in parse_commands(block)
    ]


def list_anchors(path):
    """The anchor that GitHub gives each heading of the Markdown file at `path`."""
    headings = re.findall(r"^#+ (.+)", CODE_BLOCK_PATTERN.sub("", path.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
