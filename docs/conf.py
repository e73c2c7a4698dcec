"""Sphinx settings."""

import sklearn_kscore

project = "sklearn-kscore"
author = "the sklearn-kscore developers"
release = sklearn_kscore.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"^(?!.*on_dask)",  # its workers need a script of their own
    "ignore_pattern": r"demo\.py",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}
