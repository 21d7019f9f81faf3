"""The engine of basis pursuit."""
