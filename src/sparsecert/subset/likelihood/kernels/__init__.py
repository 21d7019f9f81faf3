"""The compiled parts: Newton fits, their dual bounds, and the tree."""
