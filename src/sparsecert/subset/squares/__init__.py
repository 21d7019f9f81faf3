"""The best subset by least squares. docs/subset-search.md describes the method."""
