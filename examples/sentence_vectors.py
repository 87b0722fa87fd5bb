"""Writes a vector for each item: `python sentence_vectors.py ITEMS.csv OUT.parquet`.

It needs `pip install sentence-transformers pandas`, and downloads the model once. The first column
of the items is their id, and all the others are read as text.
"""

import sys

import pandas as pd
from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

if __name__ == "__main__":
    source, target = sys.argv[1:]
    items = pd.read_csv(source, dtype=str, keep_default_na=False)
    texts = items.iloc[:, 1:].agg(". ".join, axis=1).tolist()
    vectors = SentenceTransformer(MODEL).encode(texts)
    pd.DataFrame({"item": items.iloc[:, 0], "meaning": list(vectors)}).to_parquet(target)
