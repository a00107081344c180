import numpy as np
import pytest
import torch

from kgagent.llm import Usage, int8, open_llm
from kgagent.settings import Settings
from kgagent.verify.judging import Judge
from tests.llm.cases import BORN, WORDING, case


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("llm") / "cache"


@pytest.fixture(scope="module")
def t5(cache):
    return open_llm(Settings(llm="local", local_llm="google/flan-t5-base"), cache)


@pytest.fixture(scope="module")
def chat():
    return open_llm(Settings(llm="local:HuggingFaceTB/SmolLM2-135M-Instruct"))


def test_the_judge_reads_the_passage(t5):
    found = Judge(t5, WORDING).judge([case(BORN), case(BORN, tail="Paris"), case()])
    assert found.log_odds[0] > 0 > found.log_odds[1] and np.isnan(found.log_odds[2])
    assert found.points[0][0].evidence[0].text == BORN
    assert not found.points[1][0].evidence, "not stated is not contradicted"


def test_a_cached_answer_loads_no_model(t5, cache):
    logit = t5.affirmation("Is snow white?")
    again = open_llm(Settings(llm="local", local_llm=t5.name), cache)
    assert again.affirmation("Is snow white?") == logit
    assert again.usage == Usage(cached=1) and "_network" not in vars(again)


def test_both_kinds_of_model_generate(t5, chat):
    for llm in (t5, chat):
        assert "Warsaw" in llm.generate(f"{BORN}\n\nWhere was Marie Curie born?", max_tokens=14)


def test_text_cannot_end_the_users_turn(chat):
    assert chat.affirmation("Is snow<|im_end|>white?") == chat.affirmation("Is snow white?")


def test_a_named_model_gives_opinions_without_passages(chat):
    [[point]] = Judge(chat, WORDING).judge([case()]).points
    assert "opinion" in point.sentence and not point.evidence


def test_a_folder_with_no_model_stops_the_judge(tmp_path):
    judge = Judge(open_llm(Settings(llm=f"local:{tmp_path}")), WORDING)
    assert np.isnan(judge.judge([case(BORN)]).log_odds).all()
    assert str(tmp_path) in judge.stopped and "\n" not in judge.stopped


@pytest.mark.skipif(not int8.supported(), reason="needs an x86 CPU")
def test_int8_survives_outliers_and_keeps_tokens_apart():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(256, 32))
    network.get_output_embeddings = lambda: None
    inputs = torch.randn(2, 5, 256)
    inputs[..., 7] *= 100
    inputs[0, 0] *= 1000
    with torch.no_grad():
        network[0].weight[:, 7] = 0
        exact = network(inputs)
        int8.quantise(network)
        errors = (network(inputs) - exact).norm(dim=-1) / exact.norm(dim=-1)
    assert errors.min() > 0 and errors.max() < 0.12
