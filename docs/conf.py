import cbound_sklearn

project = "cbound_sklearn"
release = cbound_sklearn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
html_theme_options = {"page_width": "1200px", "body_max_width": "none"}
html_show_copyright = False
