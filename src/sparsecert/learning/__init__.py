"""Dictionary learning, on the public ``omp``. Private."""

from sparsecert.learning._learn import LearnedDictionary, learn_dictionary

__all__ = ["LearnedDictionary", "learn_dictionary"]
