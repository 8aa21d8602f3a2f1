"""The official clients, the OpenAI Agents SDK and LangChain each hold a streamed conversation with a tool.

    conversations.py http://127.0.0.1:7420/s/SKILL TOKEN [CLIENT]...

Each is given a base URL and a key, and is otherwise used as it is with its own provider. With the server's bare address,
pass `--model skill/SKILL`. The last reply's id is then rated, where the client shows one.
"""

import argparse
import asyncio
import json
import os
import sys
import urllib.parse
import urllib.request
from collections.abc import Callable
from typing import Any

SYSTEM = "You know no fruit's colour. Always call look_up first, then answer with what it returns."
QUESTION = "What colour is the fruit called zorple?"
COLOUR = "turquoise"
DESCRIPTION = "Gives the colour of a fruit."
SCHEMA = {"type": "object", "properties": {"fruit": {"type": "string"}}, "required": ["fruit"]}
MOST_TURNS = 4

# The text of the last turn as it was streamed, and the id of its reply.
Outcome = tuple[str, str | None]
looked_up: list[str] = []


def look_up(fruit: str) -> str:
    """Gives the colour of a fruit."""
    looked_up.append(fruit)
    return COLOUR


def by_chat(model: str) -> Outcome:
    import openai

    client = openai.OpenAI()
    function = {"name": "look_up", "description": DESCRIPTION, "parameters": SCHEMA}
    tools: Any = [{"type": "function", "function": function}]
    turns: Any = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]
    for _ in range(MOST_TURNS):
        with client.chat.completions.stream(model=model, messages=turns, tools=tools) as stream:
            text = "".join(event.delta for event in stream if event.type == "content.delta")
            reply = stream.get_final_completion()
        message = reply.choices[0].message
        if not message.tool_calls:
            return text, reply.id
        turns.append(message)
        for call in message.tool_calls:
            result = look_up(**json.loads(call.function.arguments))
            turns.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise AssertionError("the model never stopped calling")


def by_responses(model: str) -> Outcome:
    import openai

    # The client checks each event against its types only when it is told to.
    client = openai.OpenAI(_strict_response_validation=True)
    tool = {"type": "function", "name": "look_up", "description": DESCRIPTION, "parameters": SCHEMA}
    tools: Any = [tool]
    turns: Any = [{"role": "user", "content": QUESTION}]
    for _ in range(MOST_TURNS):
        with client.responses.stream(model=model, instructions=SYSTEM, input=turns, tools=tools) as stream:
            text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
            reply = stream.get_final_response()
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            return text, reply.id
        turns += reply.output
        for call in calls:
            result = look_up(**json.loads(call.arguments))
            turns.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    raise AssertionError("the model never stopped calling")


def by_messages(model: str) -> Outcome:
    import anthropic

    client = anthropic.Anthropic(_strict_response_validation=True)
    tools: Any = [{"name": "look_up", "description": DESCRIPTION, "input_schema": SCHEMA}]
    turns: Any = [{"role": "user", "content": QUESTION}]
    assert client.models.retrieve(model).id in [listed.id for listed in client.models.list()]
    assert client.messages.count_tokens(model=model, messages=turns).input_tokens > 0
    for _ in range(MOST_TURNS):
        with client.messages.stream(model=model, max_tokens=300, system=SYSTEM, messages=turns, tools=tools) as stream:
            text = "".join(stream.text_stream)
            reply = stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return text, reply.id
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": look_up(str(block.input["fruit"]))}
            for block in reply.content
            if block.type == "tool_use"
        ]
        turns += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    raise AssertionError("the model never stopped calling")


def by_agents(model: str) -> Outcome:
    import agents

    agents.set_tracing_disabled(True)
    # The SDK takes what stands before a slash for the name of a provider.
    name = model.removeprefix("skill/")
    agent = agents.Agent(name="Grocer", instructions=SYSTEM, model=name, tools=[agents.function_tool(look_up)])

    async def run() -> Outcome:
        result = agents.Runner.run_streamed(agent, QUESTION, max_turns=MOST_TURNS)
        text = ""
        async for event in result.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                text += event.data.delta
        assert text.endswith(result.final_output)
        return text, result.last_response_id

    return asyncio.run(run())


def by_langchain(model: str, uses_responses: bool) -> Outcome:
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    wrapped = tool(look_up)
    chat = ChatOpenAI(model=model, use_responses_api=uses_responses).bind_tools([wrapped])
    turns: list[Any] = [("system", SYSTEM), ("user", QUESTION)]
    for _ in range(MOST_TURNS):
        chunks: list[Any] = list(chat.stream(turns))
        reply = sum(chunks[1:], chunks[0])
        if not reply.tool_calls:
            return str(reply.text), reply.response_metadata.get("id")
        turns += [reply, *(wrapped.invoke(call) for call in reply.tool_calls)]
    raise AssertionError("the model never stopped calling")


CLIENTS: dict[str, Callable[[str], Outcome]] = {
    "chat": by_chat,
    "responses": by_responses,
    "messages": by_messages,
    "agents": by_agents,
    "langchain": lambda model: by_langchain(model, uses_responses=False),
    "langchain-responses": lambda model: by_langchain(model, uses_responses=True),
}


def rate(base_url: str, key: str, task: str) -> None:
    address = urllib.parse.urljoin(base_url, f"/api/v1/tasks/{task}/feedback")
    request = urllib.request.Request(address, b'{"signal": "adopted"}', {"Authorization": f"Bearer {key}"})
    with urllib.request.urlopen(request) as response:
        assert json.load(response)["task"] == task


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base_url", help="without /v1")
    parser.add_argument("key")
    parser.add_argument("clients", nargs="*", help=f"any of {', '.join(CLIENTS)}; all by default")
    parser.add_argument("--model", default="gpt-4.1")
    arguments = parser.parse_args()
    base_url = arguments.base_url.rstrip("/")
    os.environ.update(
        OPENAI_BASE_URL=f"{base_url}/v1",
        OPENAI_API_KEY=arguments.key,
        ANTHROPIC_BASE_URL=base_url,
        ANTHROPIC_API_KEY=arguments.key,
    )
    failures = 0
    for name in arguments.clients or CLIENTS:
        looked_up.clear()
        text, task = CLIENTS[name](arguments.model)
        if task:
            rate(base_url, arguments.key, task)
        is_right = bool(looked_up) and COLOUR in text.lower()
        failures += not is_right
        print(f"{'ok' if is_right else 'FAILED'} {name}: looked up {looked_up}, said {text!r} ({task or 'no id'})")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
