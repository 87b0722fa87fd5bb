"""Writes likes.csv and films.csv, the files of docs/tutorial.md, to the current folder."""

import pyarrow.csv

from kg_gcnr_jax.reading.demo import demo_tables

tables = demo_tables()
pyarrow.csv.write_csv(tables["interactions"], "likes.csv")
pyarrow.csv.write_csv(tables["items"], "films.csv")
