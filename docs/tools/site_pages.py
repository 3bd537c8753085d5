"""A Sphinx extension that makes a site of pages which are plain Markdown."""

import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util import logging

_REMOTE = re.compile(
    r"""(?:\bsrc=|<link\b[^>]*\bhref=|\burl\(|@import )["']?((?:https?:)?//[^"')\s]*)"""
)


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """Turn the links under each heading of the index into one part of the side bar."""
    if name != app.config.root_doc:
        return
    for part in source[0].split("\n## ")[1:]:
        links = re.findall(r"^- \[(.*?)\]\((\S*)\.md\)", part, re.MULTILINE)
        entries = "".join(f"{title} <{page}>\n" for title, page in links)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {part.splitlines()[0]}\n{entries}```\n"


def finish(app: Sphinx, error: Exception | None) -> None:
    """Give the site a front door, and see that it loads nothing from the network."""
    if error:
        return
    site = Path(app.outdir)
    redirect = f'<meta http-equiv="refresh" content="0; url={app.config.root_doc}.html">'
    (site / "index.html").write_text(f"<!doctype html>\n{redirect}\n")
    for path in (*site.rglob("*.html"), *site.rglob("*.css")):
        for address in _REMOTE.findall(path.read_text("utf-8")):
            logging.getLogger(__name__).warning("%s loads %s from the network.", path, address)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", add_contents)
    app.connect("build-finished", finish)
    return {"parallel_read_safe": True}
