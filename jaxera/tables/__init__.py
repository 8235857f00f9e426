"""Users' files in, arrays out."""

from jaxera.tables.read import SUFFIXES, fold, read_table
from jaxera.tables.write import csv_text, write_csv

__all__ = ["SUFFIXES", "csv_text", "fold", "read_table", "write_csv"]
