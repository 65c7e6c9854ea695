"""Choosing, loading and running a model in the process."""

import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import sheaf_app
from sheaf_indexer.index.vector.protocol import unit
from sheaf_indexer.inference import encoder
from sheaf_indexer.inference.bert_graph import bert_graph
from sheaf_indexer.inference.catalog import EMBEDDING_MODELS, RERANK_MODELS
from sheaf_indexer.inference.model_files import model_files
from sheaf_indexer.inference.protocol import ModelError
from tests.support.meaning import CAR, NOTES, embedder, reranker
from tests.support.processes import Command, eventually, write_folder

OFFLINE = {"HF_HUB_OFFLINE": "1"}


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "notes", NOTES)


@pytest.fixture
def model_folder(tmp_path):
    return shutil.copytree(model_files(EMBEDDING_MODELS["english"]).folder, tmp_path / "model")


def test_the_built_graph_agrees_with_an_export_of_the_same_model():
    texts = [*NOTES.values(), "word " * 2000]
    built, exported = (
        unit(embedder(f"{owner}/all-MiniLM-L6-v2").in_background(texts[:-1]))
        for owner in ("sentence-transformers", "Xenova")
    )
    assert (built * exported).sum(axis=1).min() > 0.98
    assert np.isfinite(embedder().in_background(texts)).all()


def test_int8_keeps_the_vectors_of_the_float_graph():
    files, text = model_files(EMBEDDING_MODELS["english"]), "".join(NOTES.values())
    quantised = encoder.Encoder(files, first_token_only=False)
    feed = quantised.feed(text)
    floats = onnx.load_from_string(
        bert_graph(files.settings("config.json"), quantised.checkpoint.tensor, None, first_token_only=False)
    )
    floats.graph.output.insert(0, onnx.helper.make_empty_tensor_value_info(floats.graph.node[-1].output[0]))
    exact = onnxruntime.InferenceSession(floats.SerializeToString()).run(None, feed)[0][0]
    assert unit(quantised.run(feed)[0]) @ unit(exact[0]) > 0.985


def test_a_vector_does_not_depend_on_its_batch():
    texts = list(NOTES.values())
    assert np.array_equal(embedder().in_background(texts)[2], embedder().in_background(texts[2:3])[0])


def test_a_local_reranker_stops_when_its_time_is_up():
    with pytest.raises(ModelError, match="takes longer"):
        reranker().logits("bread", list(NOTES.values()), 0)


def test_one_option_is_all_that_it_takes_and_the_store_remembers_it(command, folder):
    first = command.run(
        "collect", CAR, "--from", folder, "--embedding-model", "english", "--format", "prompt"
    )
    assert first.stdout.startswith("[home/car.md:")
    assert (
        command.run("collect", CAR, "--from", folder, "--format", "prompt", env=OFFLINE).stdout
        == first.stdout
    )
    assert "Vectors by english: 6 done." in command.run("status", "--from", folder).stdout


def test_a_folder_serves_offline_and_keeps_the_same_models_vectors(command, folder, model_folder, tmp_path):
    command.run("index", folder, "--embedding-model", "english")
    nowhere = OFFLINE | {"HF_HOME": str(tmp_path / "empty")}
    (status,) = command.json("status", "--embedding-model", "model", env=nowhere)
    assert status["embedding"] == {"model": str(model_folder), "done": "6", "pending": "0"}
    assert "jump leads" in command.run("collect", CAR, env=nowhere).stdout
    assert (
        "cannot be downloaded"
        in command.run("status", "--embedding-model", "english", env=nowhere, status=1).stderr
    )
    shutil.rmtree(model_folder)
    without = command.run("collect", "yeast")
    assert "Knead" in without.stdout
    assert "the embedding model fails" in without.stderr


def test_a_running_server_takes_up_a_model_that_a_command_chooses(command, folder):
    with command.serving():
        command.run("index", folder, "--embedding-model", "english")
        eventually(lambda: "jump leads" in command.run("collect", CAR).stdout)


def test_a_session_that_is_kept_by_short_commands_gets_its_vectors(command):
    command.run(
        "session", "append", "s", "Peanuts make me ill.", "--role", "user", "--embedding-model", "english"
    )
    assert "Peanuts" in command.run("retrieve", "food allergy").stdout


def test_the_embedded_client_takes_a_model(folder, tmp_path):
    with sheaf_app.open(folder, data_dir=tmp_path / "data", embedding_model="english") as client:
        assert client.find(CAR, retrieval="hybrid").candidates[0].path == "home/car.md"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--embedding-model", "./absent"], "is no folder"),
        (["--embedding-model", "notes"], "has no config.json"),
        (["--embedding-model", "two words"], "cannot be downloaded"),
        (["--embedding-model", RERANK_MODELS["english"]], "is no embedding model"),
        (["--rerank-model", EMBEDDING_MODELS["english"]], "is no cross-encoder"),
        (["--embedding-url", "http://127.0.0.1:1"], "needs --embedding-model"),
        (
            ["--embedding-model", "m", "--embedding-url", "http://me:secret@127.0.0.1:1"],
            "any secret in --model-key",
        ),
    ],
)
def test_a_wrong_choice_is_explained_and_not_remembered(command, folder, options, complaint):
    assert complaint in command.run("index", folder, *options, status=1).stderr
    assert "Vectors" not in command.run("index", folder).stdout


def test_damaged_weights_are_named(command, folder, model_folder):
    (model_folder / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "damaged" in command.run("index", folder, "--embedding-model", model_folder, status=1).stderr


def test_without_the_extra_a_model_is_refused_by_its_name_and_a_remembered_one_is_done_without(
    command, folder
):
    blocked = "sys.modules.update(dict.fromkeys(['onnxruntime', 'numkong', 'usearch']))"
    program = f"import runpy, sys; {blocked}; runpy.run_module('sheaf_app', run_name='__main__')"
    base = Command(command.data_dir, (sys.executable, "-c", program))
    assert (
        "sheaf-context[semantic]"
        in base.run("index", folder, "--embedding-model", "english", status=1).stderr
    )
    command.run("index", folder, "--embedding-model", "english")
    write_folder(folder, {"new.md": "A heron."})
    assert "sheaf-context[semantic]" in base.run("index", folder, status=1).stdout
    assert "A heron." in base.run("collect", "heron").stdout
