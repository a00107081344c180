import logging

import httpx2
import huggingface_hub
import huggingface_hub.constants
import pytest

from kgagent_retrieval import RetrievalError, models
from kgagent_retrieval.failures import Failures
from kgagent_retrieval.models import model_folder

NEEDED = ["config.json", "model.safetensors", "tokenizer.json", "1_Pooling/config.json"]


class Hub:
    """Stands in for the calls that use the network, over an empty cache."""

    def __init__(self, cache):
        self.files = [*NEEDED, "pytorch_model.bin", "onnx/config.json", "modeling.py"]
        self.repository = cache / "models--a--b"
        self.online, self.cut_after = True, None

    def model_info(self, name, timeout):
        if not self.online:
            raise httpx2.ConnectError("No route")

    def list_repo_tree(self, name, recursive):
        return [huggingface_hub.RepoFile(path=path, size=2_000_000, oid="0") for path in self.files]

    def snapshot_download(self, name, allow_patterns):
        folder = self.repository / "snapshots" / ("0" * 40)
        for path in [
            self.repository / "refs/main",
            *(folder / file for file in allow_patterns[: self.cut_after]),
        ]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(folder.name)
        if self.cut_after:
            raise httpx2.ReadError("Cut")
        return str(folder)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.setattr(models, "_failures", Failures(60))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "HfApi", lambda: hub)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", hub.snapshot_download)
    return hub


def test_a_download_is_announced_lean_and_made_once(hub, caplog):
    with caplog.at_level(logging.INFO, "kgagent_retrieval"):
        folder = model_folder("a/b")
        hub.online = False
        assert model_folder("a/b") == model_folder(str(folder)) == folder
    assert caplog.messages == ["Downloading a/b (8 MB), once."]
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} == set(NEEDED)


def test_a_cut_download_is_not_taken_for_a_whole_one(hub):
    hub.cut_after = 3
    with pytest.raises(RetrievalError):
        model_folder("a/b")
    hub.cut_after = None
    with pytest.raises(RetrievalError, match="hf download a/b"):
        model_folder("a/b")  # Too soon to try again.
    models._failures = Failures(60)
    assert (model_folder("a/b") / NEEDED[-1]).exists()


def test_pickled_weights_are_refused(hub):
    hub.files.remove("model.safetensors")
    with pytest.raises(RetrievalError, match="no safetensors"):
        model_folder("a/b")
