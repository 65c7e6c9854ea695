"""The adapter for LangChain, in its real agent loop."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_tests.integration_tests import RetrieversIntegrationTests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from sheaf import AsyncClient
from sheaf.integrations.langchain import SheafChatMessageHistory, SheafMiddleware, SheafRetriever
from tests.integrations import scenario
from tests.support.harness import error_of
from tests.support.texts import notes

THINKING = {"type": "thinking", "thinking": "Run it.", "signature": "s"}
THREAD = {"configurable": {"thread_id": "t"}}


class Model(GenericFakeChatModel):
    """Makes its calls one by one, and then repeats the last result."""

    calls: list = []  # noqa: RUF012
    seen: list = []  # noqa: RUF012

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *arguments, **keywords):
        self.seen.append(messages)
        step = next(
            n for n, message in enumerate(reversed(messages)) if message.type == "human" and not message.name
        )
        step = sum(message.type == "tool" for message in messages[len(messages) - step :])
        if step < len(self.calls):
            name, args = self.calls[step]
            reply = AIMessage(
                [THINKING], tool_calls=[{"id": f"c{len(self.seen)}", "name": name, "args": args}]
            )
        else:
            reply = AIMessage(messages[-1].content[:150], response_metadata={"model_name": "fake"})
        self.messages = iter([reply])
        return super()._generate(messages, *arguments, **keywords)


def model_calling(*calls):
    return Model(messages=iter(()), calls=list(calls), seen=[])


class TestRetriever(RetrieversIntegrationTests):
    retriever_constructor, retriever_query_example = SheafRetriever, "otter"

    @pytest.fixture(autouse=True)
    def written(self, client):
        client.write(notes(5))
        self.client = client

    @property
    def retriever_constructor_params(self):
        return {"client": self.client}


def test_the_retriever_says_where_a_passage_is_and_obeys_a_filter(client):
    client.write({"a.md": "# Otters\n\nAn otter.", "b/c.md": "An otter and a heron."})
    (found,) = asyncio.run(
        SheafRetriever(client=AsyncClient(client), filter={"paths": ["b/"]}).ainvoke("otter")
    )
    assert (found.page_content, found.metadata) == (
        "An otter and a heron.",
        {"source": "b/c.md", "start_line": 1, "end_line": 1},
    )


@pytest.mark.parametrize(
    ("has_checkpointer", "is_async", "layout"), [(True, False, "recall"), (False, True, "stable")]
)
def test_the_middleware_bounds_every_call_and_logs_each_message_once(
    client, has_checkpointer, is_async, layout
):
    model = model_calling(("build_log", {}))
    middleware = SheafMiddleware(client, max_tokens=scenario.MAX_TOKENS, layout=layout)
    saver = InMemorySaver() if has_checkpointer else None
    agent = create_agent(model, [scenario.build_log], middleware=[middleware], checkpointer=saver)
    for question in scenario.QUESTIONS:
        arguments = {"messages": [question]}, {"configurable": {"thread_id": "t", "user_id": "ana"}}
        state = asyncio.run(agent.ainvoke(*arguments)) if is_async else agent.invoke(*arguments)
    scenario.assert_bounded(["\n".join(message.text for message in messages) for messages in model.seen])
    scenario.assert_logged_once(client.session("t"))
    assert client.sessions(user_id="ana").page.total == 1
    assert model.seen[-1][-2] == state["messages"][-3]
    assert state["messages"][-2].content == scenario.build_log()


def test_the_model_reopens_a_cut(client):
    offset = scenario.build_log().index("step 700 ")
    model = model_calling(("build_log", {}), ("session_read", {"sequence": 3, "offset": offset}))
    agent = create_agent(model, [scenario.build_log], middleware=[SheafMiddleware(client, max_tokens=600)])
    assert agent.invoke({"messages": ["Build it."]}, THREAD)["messages"][-1].content.startswith("step 700 ")


def test_a_run_needs_a_thread(client):
    agent = create_agent(model_calling(), middleware=[SheafMiddleware(client)])
    assert "thread_id" in error_of(agent.invoke, {"messages": ["Hello."]}).message


def test_a_history_that_is_passed_again_is_logged_once(client):
    agent, history = create_agent(model_calling(), middleware=[SheafMiddleware(client)]), []
    for question in ("Yes.", "Yes.", "No."):
        history += [("user", question)]
        history += [("assistant", agent.invoke({"messages": history}, THREAD)["messages"][-1].content)]
    assert [(event.role, event.content) for event in client.session("t").events().events] == history


def test_an_agent_in_a_tool_has_its_own_session_and_a_huge_result_ends_nothing(client):
    inner = create_agent(model_calling(), middleware=[SheafMiddleware(client)])

    def delegate() -> str:
        """Asks another agent."""
        return inner.invoke({"messages": ["A subtask."]})["messages"][-1].content + "\nmore" * 300_000

    outer = create_agent(model_calling(("delegate", {})), [delegate], middleware=[SheafMiddleware(client)])
    assert outer.invoke({"messages": ["The task."]}, THREAD)["messages"][-1].content.startswith("A subtask.")
    assert [event.role for event in client.session("t").events(max_chars=9000).events][:2] == [
        "user",
        "assistant",
    ]
    assert [info.total_turns for info in client.sessions().sessions] == [1, 1]


def test_a_node_of_any_graph_gets_the_view(client):
    middleware = SheafMiddleware(client, max_tokens=100)
    graph = StateGraph(MessagesState).add_edge(START, "count")
    graph.add_node(
        "count", lambda state: {"messages": [AIMessage(str(len(middleware.bounded(state["messages"]))))]}
    )
    said = graph.compile().invoke({"messages": scenario.QUESTIONS * 3}, THREAD)["messages"][-1].content
    assert 1 < int(said) < 12


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_chat_history_gives_back_what_it_got(client):
    history = SheafChatMessageHistory(client.session("chat"), max_tokens=500)
    assert history.messages == []
    use = {"type": "tool_use", "id": "c", "name": "look", "input": {"a": 1}}
    given = [
        HumanMessage("Look.", name="ana", id="1"),
        AIMessage(
            [THINKING, use],
            tool_calls=[{"id": "c", "name": "look", "args": {"a": 1}}],
            response_metadata={"n": 1},
        ),
        ToolMessage("Down.", tool_call_id="c", status="error"),
    ]
    history.add_messages(given)
    assert history.messages == given
    chain = RunnableWithMessageHistory(
        RunnableLambda(lambda messages: AIMessage(str(len(messages)))), lambda: history
    )
    assert [asyncio.run(chain.ainvoke([HumanMessage("Count.")])).content for _ in range(2)] == ["4", "6"]
    history.clear()
    assert history.messages == []


def test_the_manuals_example_runs(run_example):
    assert "every 90 days" in run_example("langchain", model_calling(("look_up", {"query": "rotate keys"})))
