"""Screens, figures and pages for the results of the paper's side."""
