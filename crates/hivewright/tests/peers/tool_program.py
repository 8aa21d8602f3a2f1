"""A user's program that holds a streamed conversation with one tool, through the official client that it is told."""

import json
import sys
from typing import Any

MODEL = "skill/colour"
SCHEMA = {"type": "object", "properties": {"fruit": {"type": "string"}}, "required": ["fruit"]}
COLOURS = {"lime": "green"}


def by_messages(turns: Any) -> str:
    import anthropic

    client = anthropic.Anthropic()
    tools: Any = [{"name": "look_up", "input_schema": SCHEMA}]
    while True:
        with client.messages.stream(model=MODEL, max_tokens=9, messages=turns, tools=tools) as stream:
            reply: Any = stream.get_final_message()
        block = reply.content[0]
        if reply.stop_reason != "tool_use":
            return str(block.text)
        result = {"type": "tool_result", "tool_use_id": block.id, "content": COLOURS[block.input["fruit"]]}
        turns += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


def by_responses(turns: Any) -> str:
    import openai

    client = openai.OpenAI()
    tools: Any = [{"type": "function", "name": "look_up", "parameters": SCHEMA}]
    while True:
        with client.responses.stream(model=MODEL, input=turns, tools=tools) as stream:
            reply = stream.get_final_response()
        item = reply.output[0]
        if item.type != "function_call":
            return reply.output_text
        colour = COLOURS[json.loads(item.arguments)["fruit"]]
        turns += [item.to_dict(), {"type": "function_call_output", "call_id": item.call_id, "output": colour}]


print({"messages": by_messages, "responses": by_responses}[sys.argv[1]](json.load(sys.stdin)["messages"]))
