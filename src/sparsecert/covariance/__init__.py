"""Covariances and Gram matrices behind one interface, formed whole or fetched on demand."""

from sparsecert.covariance._build import Covariance as Covariance
from sparsecert.covariance._build import build_covariance as build_covariance
from sparsecert.covariance._build import gram as gram
from sparsecert.covariance._deflate import project_out as project_out
from sparsecert.covariance._deflate import regress_out as regress_out
from sparsecert.covariance._dense import dense as dense
from sparsecert.covariance._lists import Neighbours as Neighbours
from sparsecert.covariance._matrix import Matrix as Matrix
from sparsecert.covariance._matrix import RowCache as RowCache
from sparsecert.covariance._summaries import is_indefinite as is_indefinite
from sparsecert.covariance._summaries import leading_eigenvalues as leading_eigenvalues
from sparsecert.covariance._summaries import scores as scores
from sparsecert.covariance._summaries import squared_norm as squared_norm
from sparsecert.covariance.passes._gaps import MISSING as MISSING
from sparsecert.covariance.passes._gaps import MissingValues as MissingValues
