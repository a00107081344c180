"""The entailment model: does this passage state that sentence?"""

import json
import shutil
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from threading import Lock, local
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgagent.cores import cores
from kgagent.errors import ModelError
from kgagent_retrieval import RetrievalError
from kgagent_retrieval.models import model_folder

Network = Callable[[str, str], NDArray[np.float32]]

_MOST_TOKENS = 384
_MOST_THREADS = 4  # One short sequence has too little work for more.
_thread = local()


class Judgement(NamedTuple):
    """Log-odds that a passage states a sentence, and that it denies it rather than being silent."""

    stated: float
    denied: float


class Reader:
    """Loads its model on first use. Threads may share it, and no result depends on another."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = Lock()
        self._network: Network | None = None
        self._labels: list[str] = []
        self.judge = lru_cache(maxsize=1 << 14)(self._judge)

    def load(self) -> Network:
        with self._lock:
            if not self._network:
                try:
                    folder = model_folder(self._name)
                    config = json.loads((folder / "config.json").read_bytes())
                    labels = config.get("id2label", {})
                    self._labels = [labels[number].lower()[:6] for number in sorted(labels, key=int)]
                    if "entail" not in self._labels:
                        raise ModelError(
                            f"The reader {self._name} has no `entailment` label. Choose an NLI model."
                        )
                    self._network = _on_cpu(folder, config) or _with_torch(folder)
                except RetrievalError as error:
                    raise ModelError(str(error)) from error
                except (OSError, ValueError) as error:
                    problem = str(error).partition("\n")[0]
                    raise ModelError(f"The reader {self._name} cannot be loaded: {problem}") from error
            return self._network

    def _judge(self, passage: str, sentence: str) -> Judgement:
        logits = self.load()(_encodable(passage), _encodable(sentence)).astype(np.float64)
        others = dict(zip(self._labels, logits, strict=True))
        stated = others.pop("entail") - np.logaddexp.reduce(list(others.values()))
        # A model with two labels cannot tell denial from silence.
        denied = others["contra"] - others["neutra"] if {"contra", "neutra"} <= set(others) else 0.0
        return Judgement(float(stated), float(denied))


@lru_cache(maxsize=2)
def shared_reader(name: str) -> Reader:
    """Return the process's one reader of that name, so that a new graph version does not load it again."""
    return Reader(name)


def keep_to_one_core() -> None:
    """Have the calling thread read on one core, as others are reading beside it."""
    _thread.cores = 1


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _on_cpu(folder: Path, config: dict[str, Any]) -> Network | None:
    from huggingface_hub.constants import HF_ASSETS_CACHE
    from tokenizers import Tokenizer

    from kgagent.verify.text import deberta

    weights, vocabulary = folder / "model.safetensors", folder / "tokenizer.json"
    if not (deberta.fits(config) and weights.exists() and vocabulary.exists()) or _has_gpu():
        return None
    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(_MOST_TOKENS, config["max_position_embeddings"]))
    tokenizer.encode_special_tokens = True  # A page's own "[SEP]" is just text.
    network = deberta.Deberta(weights, config, Path(HF_ASSETS_CACHE, "kgagent"))
    threads = min(cores(), _MOST_THREADS)
    return lambda passage, sentence: network(
        tokenizer.encode(passage, sentence).ids, getattr(_thread, "cores", threads)
    )


def _has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def _with_torch(folder: Path) -> Network:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    device = "cuda" if _has_gpu() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).to(device).eval()
    lock = Lock()

    def run(passage: str, sentence: str) -> NDArray[np.float32]:
        with lock, torch.inference_mode():
            inputs = tokenizer(
                passage, sentence, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
            )
            return np.asarray(model(**inputs.to(device)).logits[0].cpu())

    return run
