"""DeBERTa-v3 classifiers on ONNX Runtime in 8-bit arithmetic.

It is several times faster on a CPU than the reference model, and needs no torch. One sequence is run
at a time, which is as fast as a batch and leaves no padding and no neighbours.
"""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

# Unless this is set before it is loaded, ONNX Runtime reports its use to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open

log = logging.getLogger(__name__)

_WORDS = "deberta.embeddings.word_embeddings.weight"


def fits(config: Mapping[str, Any]) -> bool:
    """Return whether a model's configuration is the architecture that `conversion` builds."""
    wanted = {
        "model_type": "deberta-v2",
        "hidden_act": "gelu",
        "pooler_hidden_act": "gelu",
        "norm_rel_ebd": "layer_norm",
        "position_biased_input": False,
        "relative_attention": True,
        "share_att_key": True,
        "type_vocab_size": 0,
        "max_relative_positions": -1,
    }
    return (
        all(config.get(key) == value for key, value in wanted.items())
        and set(config["pos_att_type"]) == {"p2c", "c2p"}
        and config.get("position_buckets", 0) > 0
        and config["hidden_size"] % 64 == config["intermediate_size"] % 64 == 0
        and not config.get("conv_kernel_size")
        and config.get("embedding_size", config["hidden_size"]) == config["hidden_size"]
    )


class Deberta:
    """Gives the logits of one token sequence. Threads may call it at once.

    Args:
        cache: A folder in which to keep the converted graph, which takes seconds to make.
    """

    def __init__(self, weights: Path, config: Mapping[str, Any], cache: Path) -> None:
        self._file = safe_open(weights, "np")
        self._config = config
        self._words = self._file.get_slice(_WORDS)  # type: ignore[no-untyped-call]
        self._heads = config["num_attention_heads"]
        self._buckets = _buckets(config["position_buckets"], config["max_position_embeddings"])
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._lock = Lock()
        state, recipe = weights.stat(), Path(__file__).with_name("conversion.py").read_bytes()
        version = _digest(state.st_size, state.st_mtime_ns, config, recipe)
        self._kept = cache / _digest(weights.resolve()) / f"{version}.onnx"

    def __call__(self, tokens: Sequence[int], threads: int = 1) -> NDArray[np.float32]:
        """The result is the same for any number of threads."""
        places = np.arange(len(tokens))
        buckets = self._buckets[places[:, None] - places]
        low, high = buckets.min(), buckets.max() + 1

        def per_head(rows: NDArray[np.int32]) -> NDArray[np.int32]:
            return np.tile(rows - low, (self._heads, 1, 1))

        inputs = {
            "words": np.concatenate([self._words[token : token + 1] for token in tokens], dtype=np.float32),
            "low": np.array([low], np.int64),
            "high": np.array([high], np.int64),
            "by_query": per_head(buckets),
            "by_key": per_head(buckets.T),
        }
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._session(threads)
        return np.asarray(self._sessions[threads].run(None, inputs)[0][0])

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.force_spinning_stop", "1")  # No busy waiting between calls.
        try:
            return onnxruntime.InferenceSession(self._kept, options, ["CPUExecutionProvider"])
        except Exception:  # Missing or damaged. The runtime's errors share no narrower base.
            return onnxruntime.InferenceSession(self._converted(), options, ["CPUExecutionProvider"])

    def _converted(self) -> bytes:
        from kgagent.verify.text.conversion import Builder

        graph = Builder(self._file, self._config).model()
        folder, draft = self._kept.parent, self._kept.with_suffix(f".{os.getpid()}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for stale in folder.iterdir():
                if stale.stem != self._kept.stem:
                    stale.unlink(missing_ok=True)
            draft.write_bytes(graph)
            draft.replace(self._kept)
        except OSError as error:
            log.warning("The converted reader cannot be kept, so every run starts slower: %s", error)
        return graph


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _buckets(count: int, longest: int) -> NDArray[np.int32]:
    """Return the row of the position table for each distance; negative distances index from the end."""
    distance = np.r_[0:longest, -longest:0]
    middle, size = count // 2, np.abs(distance)
    far = np.ceil(np.log(size.clip(middle) / middle) / np.log((longest - 1) / middle) * (middle - 1)) + middle
    bucket = np.where(size <= middle, distance, far * np.sign(distance))
    return np.asarray((bucket + count).clip(0, 2 * count - 1), np.int32)
