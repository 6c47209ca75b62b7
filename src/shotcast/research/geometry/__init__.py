"""Class moments, CDNV and neural collapse."""
