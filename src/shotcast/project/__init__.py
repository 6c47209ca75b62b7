"""The workflow of labelling: a project that keeps the books, and a pile whose sheets do."""
