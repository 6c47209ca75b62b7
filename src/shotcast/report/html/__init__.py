"""Results as one self-contained page: Jinja2 templates, inline SVG and no script."""
