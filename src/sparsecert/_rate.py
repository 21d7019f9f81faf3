"""Where pickles of release 0.1.0 look for this class."""

from sparsecert.guarantees._rate import RecoveryRate as RecoveryRate
