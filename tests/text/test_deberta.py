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
def models(tmp_path_factory):
    import torch
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    reference = DebertaV2ForSequenceClassification(DebertaV2Config(**SHAPE)).eval()
    folder = tmp_path_factory.mktemp("deberta")
    reference.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    assert deberta.fits(config) and not deberta.fits(config | {"share_att_key": False})
    network = deberta.Deberta(folder / "model.safetensors", config)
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
