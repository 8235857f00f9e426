"""Users' files in, arrays out."""

from jaxera.tables.read import SUFFIXES, fold, read_table
from jaxera.tables.write import write_csv

__all__ = ["SUFFIXES", "fold", "read_table", "write_csv"]
