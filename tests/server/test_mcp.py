import asyncio
import sys

from mcp import Client, StdioServerParameters

from kgagent.formats import as_dict
from kgagent.server.tools import mcp_server

TRUE = {"head": "Lyon", "relation": "continent", "tail": "Europe"}
FALSE = {"head": "Albert Einstein", "relation": "born in", "tail": "Vienna"}


def session(server, *calls):
    """Return the server's tools, and the result of each call."""

    async def run():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return {tool.name: tool for tool in tools}, [await client.call_tool(*call) for call in calls]

    return asyncio.run(run())


def test_the_command_is_read_only_and_gives_the_agents_verdicts(agent):
    arguments = ["-m", "kgagent", "mcp", "-w", str(agent.folder)]
    server = StdioServerParameters(command=sys.executable, args=arguments)
    tools, (checked, write) = session(server, ("check", FALSE), ("accept", {"claims": [TRUE]}))
    assert all(tool.annotations.read_only_hint for tool in tools.values()) and "accept" not in tools
    assert checked.structured_content == as_dict(agent.check(**FALSE))
    assert write.is_error and agent.version == 1


def test_reading_tools(agent):
    _, results = session(
        mcp_server(agent),
        ("status", {}),
        ("verify", {"claims": [TRUE, FALSE], "as_of": "1950"}),
        ("predict", {"head": "Lyon", "relation": "continent", "limit": 1}),
        ("history", {"head": "Lyon", "limit": 1}),
        ("versions", {}),
        ("check", {"head": "null", "relation": "population", "tail": 5, "valid_from": 1900}),
    )
    status, verdicts, predicted, history, versions, odd = (result.structured_content for result in results)
    assert "born in" in status["relations"]
    assert [one["verdict"] for one in verdicts["verdicts"]] == ["supported", "refuted"]
    assert predicted["result"][0]["name"] == "Europe"
    assert "Lyon" in history["result"][0]["sentence"] and versions["result"][0]["kind"] == "init"
    assert (odd["head"], odd["tail"], odd["valid_from"]) == ("null", "5", "1900")


def test_errors_say_what_to_mend_and_paths_are_no_claims(agent, demo_files):
    calls = ("check", TRUE | {"as_of": "soon"}), ("verify", {"claims": str(demo_files / "claims.tsv")})
    _, (date, path) = session(mcp_server(agent), *calls)
    assert date.is_error and "is not a date" in date.content[0].text
    assert path.is_error


def test_a_models_word_is_not_taken_for_a_persons(agent):
    rejection = {"claims": [FALSE | {"label": False}]}
    _, (added, refused, rejected, removed, undone) = session(
        mcp_server(agent, allow_writes=True),
        ("accept", {"claims": [TRUE, FALSE]}),
        ("accept", rejection),
        ("accept", rejection | {"user_confirmed": True}),
        ("remove", {"facts": [TRUE]}),
        ("rollback", {"version": 3}),
    )
    assert (added.structured_content["added"], added.structured_content["labels"]) == (1, 0)
    assert refused.is_error and rejected.structured_content["labels"] == 1
    assert removed.structured_content["removed"] == undone.structured_content["added"] == 1
    assert agent.check(**FALSE).reason == "rejected" and agent.log()[-1].who == "mcp"
