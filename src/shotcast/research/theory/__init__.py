"""The paper's bounds term by term, and guarantees that are not vacuous. docs/theory.md maps them to the paper."""
