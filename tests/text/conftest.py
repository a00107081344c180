import pytest

from kgagent import Agent


@pytest.fixture(scope="session")
def bare():
    """No graph, documents or LLM."""
    with Agent(llm=None) as agent:
        yield agent


@pytest.fixture
def with_documents(tmp_path):
    agents = []

    def build(**texts):
        folder = tmp_path / f"documents{len(agents)}"
        folder.mkdir()
        for name, text in texts.items():
            (folder / f"{name.replace('_', ' ')}.md").write_text(text, "utf-8")
        agents.append(Agent(docs=folder, llm=None))
        return agents[-1]

    yield build
    for agent in agents:
        agent.close()
