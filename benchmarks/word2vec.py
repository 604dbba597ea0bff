# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["gensim>=4.4"]
# ///
"""The word2vec baseline. gensim has no build for srlex's Python version, so uv runs this in a separate environment.

The model is CBOW with a window of 1, which suits syntax best, and without subsampling of frequent words.
"""

import json
import sys
import time

import numpy as np
from gensim.models import Word2Vec

lines_path, output_path, options_json = sys.argv[1:]
start_time = time.perf_counter()
vectors = Word2Vec(corpus_file=lines_path, vector_size=100, window=1, sample=0, **json.loads(options_json)).wv
seconds = time.perf_counter() - start_time
counts = [vectors.get_vecattr(word, "count") for word in vectors.index_to_key]
np.savez(output_path, vectors=vectors.get_normed_vectors(), counts=counts)
json.dump({"seconds": seconds, "words": vectors.index_to_key}, sys.stdout)
