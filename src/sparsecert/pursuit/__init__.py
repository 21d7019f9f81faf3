"""Sparse recovery: Orthogonal Matching Pursuit, its relatives and basis pursuit."""
