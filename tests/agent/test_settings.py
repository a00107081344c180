import pytest

from kgagent import Agent, InputError
from kgagent.settings import Settings


def test_an_argument_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "settings.toml").write_text("supported = 0.8\nrefuted = 0.2\nprior = 0.3")
    monkeypatch.setenv("KGAGENT_REFUTED", "0.25")
    monkeypatch.setenv("KGAGENT_PRIOR", "0.4")
    monkeypatch.setenv("KGAGENT_ALLOW_HOSTS", '["wiki"]')
    settings = Settings.load(tmp_path / "settings.toml", prior=0.6, supported=None)
    assert (settings.supported, settings.refuted, settings.prior) == (0.8, 0.25, 0.6)
    assert settings.allow_hosts == ("wiki",)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"prior": 1}, "prior=1: Input should be less than 1"),
        ({"llm": 5}, "llm=5: Input should be a valid string"),
        ({"lm": None}, "no setting 'lm'"),
        ({"lm": "none"}, "no setting 'lm'"),
    ],
)
def test_a_wrong_setting_is_named(given, message):
    with pytest.raises(InputError, match=message):
        Agent(**given)


def test_the_default_model_teaches_only_when_asked_for():
    assert [Settings.load(llm=llm).asks_llm for llm in (None, "none", "local")] == [False, False, True]
