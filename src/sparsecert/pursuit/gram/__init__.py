"""The engine of OMP for batches on a dense A, which works through the Gram matrix."""
