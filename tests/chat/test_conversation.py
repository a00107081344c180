import pytest
from prompt_toolkit.document import Document

from kgagent.chat.terminal import NameCompleter
from tests.model_server import ModelServer, calls, fails, says

CONDUCTOR = "Frédéric Chopin", "occupation", "conductor"
ASK = "Was Chopin a conductor?"


def stored(agent, triple=CONDUCTOR):
    knowledge = agent.knowledge
    return triple in {knowledge.graph.fact(*row) for row in knowledge.graph.triples.tolist()}


def test_chat_gives_the_agents_verdict_and_follows_up(chat, agent):
    out = chat("Lyon | continent | Europe", "why?", "show the source", ASK, "what about Liszt?")
    assert out.count(agent.check("Lyon", "continent", "Europe").explanation) == 2
    assert "Lyon | located in | France" in out and "These facts are in the graph" in out
    assert " | ".join(CONDUCTOR) in out and "Franz Liszt | occupation | conductor" in out


def test_a_question_is_answered_from_the_graph_or_by_guesses(chat):
    out = chat("What is the capital of France?", "and Spain?", "Lyon | continent | ?")
    assert out.count("capital of France is Paris") == 1 and "capital of Spain is Madrid" in out
    assert "Europe" in out.partition("best guesses")[2]


def test_an_ambiguous_name_is_settled_by_the_user(chat):
    out = chat("Was Chopin born in Springfield?", "9", "Texas")
    assert "Which “Springfield” do you mean?" in out and "Frédéric Chopin | born in | Paris, Texas" in out


@pytest.mark.parametrize("answers", [["n"], [""], ["why?"], []])
def test_nothing_is_written_without_a_yes(chat, agent, answers):
    out = chat(ASK, "accept it", *answers)
    assert agent.version == 1 and ("Each stage moved" in out) == (answers == ["why?"])


def test_a_conversation_resumes_and_undo_walks_back(chat, agent):
    chat(ASK)
    assert "Resuming" in chat("accept it", "y", "Was Chopin a physicist?", "/accept", "yes")
    assert stored(agent) and stored(agent, ("Frédéric Chopin", "occupation", "physicist"))
    assert "Nothing was changed" in chat("undo", "y", "undo", "y", "undo")
    assert not agent.diff(1, agent.version).added
    assert "Check a claim first" in chat("/new", "why?")


def test_undo_spares_the_work_of_others(chat, agent):
    chat(ASK, "accept it", "y")
    agent.accept([("Lyon", "continent", "Europe")])
    assert "has changed since" in chat("undo", "y") and stored(agent)


def test_a_correction_sticks_and_generalises_until_undone(chat, agent):
    def firmly_refuted():
        return "country" in str(agent.check("Lyon", "capital", "Spain").evidence[:1])

    chat("Is Poland the capital of Lyon?", "that's wrong, a capital can't be a country", "y")
    assert agent.check("Lyon", "capital", "Poland").reason == "rejected"
    assert agent.knowledge.graph.declarations == (("capital", "not-range", "country"),) and firmly_refuted()
    chat("undo", "y")
    assert agent.check("Lyon", "capital", "Poland").reason != "rejected"
    assert not agent.knowledge.graph.declarations


def test_wrong_after_a_refutation_asks_what_is_wrong(chat, agent):
    out = chat("Lisbon | capital | Portugal", "that's wrong", "1", "y")
    assert "Which is wrong?" in out and stored(agent, ("Lisbon", "capital", "Portugal"))


def test_a_correction_may_offer_the_right_fact(chat, agent):
    out = chat("Was Chopin a pianist?", "No, that's false: he was a conductor", "y", "accept it", "y")
    assert "remove it from the graph" in out
    assert stored(agent) and not stored(agent, ("Frédéric Chopin", "occupation", "pianist"))


def test_nonsense_gets_a_line_and_a_damaged_memory_is_set_aside(chat, workspace):
    chat()
    (workspace / "chat" / "conversation.json").write_text("{")
    out = chat("/fly", "/about", "hmm", "||", "? | capital | ?", "?", "\x1b[2J", ASK, "/why 4")
    assert (
        "no command /fly" in out and "no claim in that" in out and "no claim 4" in out and "\x1b" not in out
    )
    assert (workspace / "chat" / "conversation.unread").read_text() == "{"


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("Was Chop", "Was Frédéric Chopin"), ("is marie c", "is Marie Curie"), ("/un", "/undo")],
)
def test_names_and_commands_complete(agent, typed, completed):
    [one] = NameCompleter(agent).get_completions(Document(typed), None)
    assert typed[: one.start_position] + one.text == completed


CLAIM = {"head": "Chopin", "relation": "occupation", "tail": "conductor"}


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def test_a_models_verdict_comes_from_the_tool(chat, agent, server):
    server.script(calls("check", claims=[CLAIM]), says("It is certainly true."))
    out = chat("Did he ever wave a baton, old Chopin?", llm=server.url)
    explanation = agent.check(*CONDUCTOR).explanation
    assert explanation in out and explanation in server.prompt()
    assert "unchecked: It is certainly true." in out


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_models_write_needs_the_users_yes(chat, agent, server, answer):
    server.script(calls("accept", claim=CLAIM), calls("accept", claim=CLAIM | {"tail": "poet"}), says(""))
    out = chat("Put that in, would you", answer, llm=server.url)
    assert stored(agent) == (answer == "y") and agent.version == 1 + (answer == "y")
    assert out.count("[y/N]") == 1 + (answer == "y")


def test_a_model_that_loops_is_stopped(chat, server):
    server.default = lambda body: calls("facts", name="Lyon")
    chat("Go on", llm=server.url)
    assert len(server.requests) == 6


@pytest.mark.parametrize("reply", [fails(400, "This model does not support tools"), says("Yes, he was.")])
def test_chat_works_with_a_model_that_calls_no_tools(chat, server, reply):
    server.default = reply
    out = chat(ASK, llm=server.url)
    assert " | ".join(CONDUCTOR) in out and "Yes, he was" not in out
