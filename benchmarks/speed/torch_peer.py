"""sentence-transformers at its defaults. It runs in an environment of its own, since it needs PyTorch."""

import json
import sys
import time
from pathlib import Path

from sentence_transformers import SentenceTransformer

if __name__ == "__main__":
    # Many weights are stored in bfloat16, which is several times slower on a CPU without instructions for it.
    model, texts = (
        SentenceTransformer(sys.argv[1], device="cpu").float(),
        json.loads(Path(sys.argv[2]).read_bytes()),
    )
    model.encode(texts[:32])
    started = time.perf_counter()
    vectors = model.encode(texts, normalize_embeddings=True)
    print(json.dumps({"seconds": time.perf_counter() - started, "vectors": vectors.tolist()}))
