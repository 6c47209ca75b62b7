"""Few-shot accuracy at more shots or ways than the rows can measure."""
