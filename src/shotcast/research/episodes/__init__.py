"""Many small tasks: drawing them, scoring them, and how sure their mean is."""
