"""llama.cpp's server, with a BERT from Hugging Face rewritten as GGUF."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import gguf

from sheaf_indexer.inference.encoder import Checkpoint
from sheaf_indexer.inference.model_files import model_files
from tests.support.installed_servers import free_port
from tests.support.processes import ROOT, eventually

_HEAD = {"pooler.dense": "cls", "classifier": "cls.output"}


def _write_gguf(name, file, *, reranks):
    files = model_files(name)
    config, writer = files.settings("config.json"), gguf.GGUFWriter(file, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.RANK if reranks else gguf.PoolingType.MEAN)
    vocabulary = files.settings("tokenizer.json")["model"]["vocab"]
    # llama.cpp marks the start of a word, where WordPiece marks its continuation.
    pieces = [
        p[2:] if p.startswith("##") else p if p[0] + p[-1] == "[]" else f"▁{p}"
        for p in sorted(vocabulary, key=vocabulary.get)
    ]
    writer.add_tokenizer_model("bert")
    writer.add_token_list(pieces)
    writer.add_token_type_count(config["type_vocab_size"])
    checkpoint, names = (
        Checkpoint(files.weights, config),
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"]),
    )
    for tensor in checkpoint.names:
        module, _, part = tensor.rpartition(".")
        if part != "position_ids" and (reranks or module not in _HEAD):
            writer.add_tensor(
                f"{_HEAD.get(module) or names.get_name(module)}.{part}", checkpoint.tensor(tensor)
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(name, folder, *options):
    """Yields its URL."""
    file, log, port = folder / "model.gguf", folder / "llama.log", free_port()
    _write_gguf(name, file, reranks="--reranking" in options)
    command = [
        ROOT / ".tools/llama.cpp/bin/llama-server",
        "-m",
        file,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-t",
        "1",
    ]
    with (
        log.open("w") as output,
        subprocess.Popen([*command, *options], stdout=output, stderr=output) as process,
    ):

        def is_up():
            assert process.poll() is None, log.read_text()[-2000:]
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health") as reply:
                return json.load(reply)["status"] == "ok"

        try:
            eventually(is_up, 90)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
