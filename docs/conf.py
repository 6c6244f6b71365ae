"""Sphinx's settings for `make docs`.

The source folder is the repository's root, so the pages' relative links lead where they do on a git
host. Sphinx copies a linked file that is no page into the manual.
"""

import re
import shutil
import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path[:0] = [str(DOCS), str(DOCS.parent)]

import api_reference  # noqa: E402

import mpiarray  # noqa: E402

project, release = "mpiarray", mpiarray.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "api_reference"]

root_doc = "README"
include_patterns = ["README.md", "docs/*.md", "tests/*/README.md", f"{api_reference.FOLDER}/*.rst"]
exclude_patterns = [".*"]
myst_heading_anchors = 4
smartquotes = False

add_module_names = False
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_copy_source = html_show_copyright = False


def add_contents(app, page, source):
    """The sidebar has the README's groups of pages. The last also gets any page that none lists."""
    if page != root_doc:
        return
    parts = {
        caption: re.findall(r"^\| *\[[^]]+\]\(([^)#]+)\.md\)", table, re.MULTILINE)
        for caption, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", source[0], re.MULTILINE)
    }
    others = {name for name in app.env.found_docs if name.startswith(("docs/", "tests/"))}
    parts[list(parts)[-1]] += sorted(others.difference(*parts.values()))
    parts["API reference"] = api_reference.page_names()
    for caption, pages in parts.items():
        lines = ["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
        source[0] += "\n" + "\n".join(lines) + "\n"


def add_index_html(app, error):
    """Browsers and servers look for the front page under this name."""
    if error is None and app.builder.format == "html":
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index_html)
