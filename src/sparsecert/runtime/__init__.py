"""Compilation, threads, memory and the clock."""
