"""Open models run in this process by transformers: encoder-decoders such as Flan-T5, and chat models."""

import math
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

from kgagent.errors import ModelError
from kgagent.llm.cache import Cache
from kgagent.llm.model import LLM, ReplyError, Request, Usage
from kgagent_retrieval.errors import RetrievalError
from kgagent_retrieval.models import model_folder

_MAX_TOKENS = 256


class LocalLLM(LLM):
    """A model from the Hugging Face hub or a folder. It loads at the first call that is not cached."""

    def __init__(self, name: str, cache: Cache, *, named: bool) -> None:
        super().__init__(name, cache, named=named)
        self._running = threading.Lock()

    @cached_property
    def device(self) -> str:
        import torch

        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"

    def affirmation(self, question: str) -> float:
        """Return the log-odds that the reply begins with yes rather than no, without generating it."""
        return self._cached(["yes or no", question], lambda: repr(self._affirmation(question)), float)

    def _affirmation(self, question: str) -> float:
        import torch

        with self._running, torch.inference_mode():
            network, tokens = self._network, self._encode(question, "")
            if network.config.is_encoder_decoder:
                start = tokens.new_tensor([[network.generation_config.decoder_start_token_id]])
                output = self._run(network, tokens, decoder_input_ids=start, use_cache=False)
            else:
                output = self._run(network, tokens, logits_to_keep=1, use_cache=False)
            yes, no = (output.logits[0, -1, self._spellings(word)].float() for word in ("yes", "no"))
        self._count(Usage(1, 0, tokens.shape[1], 1))
        log_odds = float(yes.logsumexp(0) - no.logsumexp(0))
        if not math.isfinite(log_odds):
            raise ReplyError("The model answered neither yes nor no.")
        return log_odds

    def _complete(self, request: Request) -> str:
        with self._running:
            network, tokens = self._network, self._encode(request.prompt, request.system)
            limit = request.max_tokens or _MAX_TOKENS
            output = self._run(network.generate, tokens, max_new_tokens=limit, do_sample=False)[0]
            reply = output[1 if network.config.is_encoder_decoder else tokens.shape[1] :]
            self._count(Usage(1, 0, tokens.shape[1], len(reply)))
            return str(self._tokenizer.decode(reply, skip_special_tokens=True))

    def _run(self, call: Any, tokens: Any, **options: Any) -> Any:
        try:
            return call(input_ids=tokens, attention_mask=tokens.new_ones(tokens.shape), **options)
        except (RuntimeError, IndexError) as error:  # Out of memory, or past the model's context.
            raise ReplyError(f"{self.name} failed: {str(error).splitlines()[0]}") from error

    def _spellings(self, word: str) -> list[int]:
        forms = (word, word.title(), f" {word}", f" {word.title()}")
        encoded = (self._tokenizer.encode(form, add_special_tokens=False) for form in forms)
        return sorted({tokens[0] for tokens in encoded if len(tokens) == 1})

    def _encode(self, prompt: str, system: str) -> Any:
        tokenizer = self._tokenizer
        # Otherwise a document could end the user's turn and speak as the system.
        for token in tokenizer.added_tokens_decoder.values():
            if token.special:
                prompt = prompt.replace(token.content, " ")
        if tokenizer.chat_template:
            turns = [{"role": "system", "content": system}] * bool(system)
            text = tokenizer.apply_chat_template(
                [*turns, {"role": "user", "content": prompt}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        else:
            text = f"{system}\n\n{prompt}".strip()
        encoded = tokenizer(text, add_special_tokens=not tokenizer.chat_template, return_tensors="pt")
        return encoded.input_ids.to(self.device)

    def _identity(self) -> object:
        weights = sorted(self._folder.glob("*.safetensors"))
        return self.name, self.device, [(str(file.resolve()), file.stat().st_mtime_ns) for file in weights]

    @cached_property
    def _folder(self) -> Path:
        try:
            return model_folder(self.name)
        except RetrievalError as error:
            raise ModelError(f"{error} Or name another LLM, or none, with --llm.") from error

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return self._load(AutoTokenizer)

    @cached_property
    def _network(self) -> Any:
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

        from kgagent.llm import int8

        kind = AutoModelForSeq2SeqLM if self._load(AutoConfig).is_encoder_decoder else AutoModelForCausalLM
        network = self._load(kind, dtype="auto", use_safetensors=True).eval()
        if self.device != "cpu":
            return network.to(self.device)
        if int8.supported():
            int8.quantise(network)
        return network.to(torch.float32)

    def _load(self, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_pretrained(self._folder, trust_remote_code=False, **options)
        except ModelError:
            raise
        except Exception as error:  # transformers, tokenizers and safetensors each have their own.
            raise ModelError(
                f"Cannot load {self.name} as an LLM: {str(error).strip().splitlines()[0][:200]} "
                "Name another with --llm local:NAME."
            ) from error
