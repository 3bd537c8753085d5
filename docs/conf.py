"""Sphinx's settings, for `make docs`.

The sources are rooted at the repository, so that the links which work on a git host work here too.
"""

import sys
import tomllib
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS / "tools"))

project = "quicksense"
author = "The quicksense authors"
project_copyright = f"2027, {author}"
release = tomllib.loads((DOCS.parent / "pyproject.toml").read_text())["project"]["version"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "api_pages", "site_pages"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/api/*.md"]
# Sphinx would otherwise walk through all of these.
exclude_patterns = [".*", "build", "outputs", "multirun"]
myst_heading_anchors = 4
smartquotes_action = "D"
highlight_language = "none"

default_role = "py:obj"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
napoleon_numpy_docstring = False
python_maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"quicksense {release}"
html_copy_source = False
html_static_path = ["tools/site.css"]
html_css_files = ["site.css"]
