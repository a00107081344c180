from kgagent import Agent

LONG = "Lorem ipsum 12.5, dolor-sit " * 3600


def test_a_hub_and_a_very_long_name_get_short_verdicts():
    facts = [(f"p{number}", "citizen of", "Hub") for number in range(50_000)]
    agent = Agent(graph=[*facts, (LONG, "citizen of", "Hub")], effort="fast", llm=None)
    claims = [("Hub", "citizen of", "p3"), (LONG.upper(), "citizen of", "p3"), (LONG + "x", LONG, "Hub")]
    verdicts = agent.verify(claims)
    assert [one.reason for one in verdicts] == ["reversed", "contradicted", "no evidence"]
    assert all(len(one.explanation) < 500 and len(one.evidence) < 4 for one in verdicts)
    assert agent.accept([(LONG + "x", "citizen of", "Hub")]).added == 1
