"""The sheets that a person fills in, and their way back into the rows."""
