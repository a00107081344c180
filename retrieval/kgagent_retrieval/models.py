"""The one place where Hugging Face models are found or downloaded."""

import logging
import os
import sys
from pathlib import Path, PurePosixPath

from kgagent_retrieval.errors import RetrievalError
from kgagent_retrieval.failures import Failures

logger = logging.getLogger(__name__)

_SETTINGS = {".json", ".txt", ".model", ".spm", ".jinja"}
_OTHER_RUNTIMES = {"onnx", "openvino", "coreml", "runs"}
_UNFINISHED = "kgagent-unfinished"
_PATIENCE = 10  # Seconds for the hub's first answer.
_failures = Failures(seconds=60)


def model_folder(name: str) -> Path:
    """Return the folder to give `from_pretrained`, for a model's name on the hub or a local folder.

    A cached model costs no network call. Any other is announced with its size and downloaded:
    settings, tokenizer and safetensors weights only. Also quietens transformers, without
    importing it.

    Raises:
        RetrievalError: The model is not on this machine and cannot be downloaded.
    """
    folder = Path(name) if Path(name).is_dir() else _cached(name)
    folder = folder or _failures.attempt(name, lambda: _download(name))
    _quieten()
    return folder


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:
        return None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    # Another program may have cached only the settings, or only the weights.
    has_weights = any(folder.glob("*.safetensors"))
    has_tokenizer = any(any(folder.glob(file)) for file in ("tokenizer.json", "vocab*", "*.model"))
    return folder if has_weights and has_tokenizer and not _marker(name).exists() else None


def _marker(name: str) -> Path:
    """A file that exists while a download is under way, so that a killed one is taken up again."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, ".locks", _UNFINISHED, name.replace("/", "--"))


def _download(name: str) -> Path:
    import httpx2
    from huggingface_hub import HfApi, RepoFile, snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        # The calls that follow retry for long, and have no timeout.
        HfApi().model_info(name, timeout=_PATIENCE)
        listing = HfApi().list_repo_tree(name, recursive=True)
        sizes = {file.path: file.size for file in listing if isinstance(file, RepoFile)}
        files = _needed(list(sizes))
        if not any(file.endswith(".safetensors") for file in files):
            raise RetrievalError(f"Model {name} has no safetensors weights. Choose one that has.")
        logger.warning(
            "Downloading %s (%s MB), once.", name, f"{sum(map(sizes.__getitem__, files)) / 1e6:,.0f}"
        )
        marker = _marker(name)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        with disable_progress_bars():
            folder = snapshot_download(name, allow_patterns=files)
        marker.unlink(missing_ok=True)
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise RetrievalError(
            f"Model {name} is neither a folder nor a model that Hugging Face offers you. "
            "Check the name; a gated model needs `hf auth login`."
        ) from error
    except (httpx2.HTTPError, OSError) as error:
        raise RetrievalError(
            f"Model {name} is not on this machine and could not be downloaded ({type(error).__name__}). "
            f"Run `hf download {name}` where there is a network, or name a folder that holds it."
        ) from error
    return Path(folder)


def _needed(files: list[str]) -> list[str]:
    """Leave out pickled weights, and exports for other runtimes."""
    return [
        str(path)
        for path in map(PurePosixPath, files)
        if path.parts[0] not in _OTHER_RUNTIMES
        and (path.suffix in _SETTINGS or (path.suffix == ".safetensors" and path.name.startswith("model")))
    ]


def _quieten() -> None:
    """Importing transformers takes seconds, so if it is not loaded yet, set what it will read then."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    if chatter := sys.modules.get("transformers.utils.logging"):
        chatter.set_verbosity_error()
        chatter.disable_progress_bar()
    else:
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
