"""The 8-bit network against the reference implementation, on a small random model."""

import json

import numpy as np
import pytest

from kgagent.verify.text import deberta

SHAPE = {
    "vocab_size": 50,
    "hidden_size": 64,
    "intermediate_size": 128,
    "pooler_hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_labels": 3,
    "position_buckets": 16,
    "max_position_embeddings": 128,
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": ["p2c", "c2p"],
    "initializer_range": 0.12,
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    import torch
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    reference = DebertaV2ForSequenceClassification(DebertaV2Config(**SHAPE)).eval()
    folder = tmp_path_factory.mktemp("deberta")
    reference.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    assert deberta.fits(config) and not deberta.fits(config | {"share_att_key": False})
    return folder / "model.safetensors", config, reference


@pytest.fixture(scope="module")
def models(saved, tmp_path_factory):
    import torch

    weights, config, reference = saved
    network = deberta.Deberta(weights, config, tmp_path_factory.mktemp("cache"))
    return network, lambda tokens: reference(torch.tensor([tokens])).logits[0].detach().numpy()


def test_logits_match_the_reference_at_near_and_bucketed_distances(models):
    random = np.random.default_rng(0)
    sequences = [random.integers(1, 50, length).tolist() for length in (1, 2, 7, 20, 60, 128)]
    ours, theirs = (np.array([model(tokens) for tokens in sequences]) for model in models)
    assert np.abs(ours - theirs).max() < 0.15 * theirs.std(axis=0).mean()


def test_a_result_does_not_depend_on_what_ran_before(models):
    network = models[0]
    first = network([3, 4, 5])
    network(list(range(1, 50)))
    assert network([3, 4, 5]).tolist() == first.tolist()


def test_a_result_does_not_depend_on_the_number_of_threads(models):
    tokens = list(range(1, 50)) * 2
    assert models[0](tokens, 2).tolist() == models[0](tokens, 1).tolist()


def test_the_conversion_is_kept_and_made_again_if_damaged_or_if_it_cannot_be_kept(saved, tmp_path):
    def logits(cache):
        return deberta.Deberta(*saved[:2], cache)([3, 4, 5]).tolist()

    first = logits(tmp_path)
    [kept] = tmp_path.glob("*/*")
    made, whole = kept.stat().st_mtime_ns, kept.read_bytes()
    assert logits(tmp_path) == first and kept.stat().st_mtime_ns == made
    kept.write_bytes(whole[:1000])
    assert logits(tmp_path) == first and kept.read_bytes() == whole
    assert logits(kept / "not a folder") == first
