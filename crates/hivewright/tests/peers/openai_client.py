"""OpenAI's Python client against the gateway: plain, streamed and with tools."""

import openai
from openai.types.chat import (
    ChatCompletionFunctionToolParam,
    ChatCompletionMessageParam,
)

client = openai.OpenAI()
model = "skill/colour"
messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": "lime"}]
tools: list[ChatCompletionFunctionToolParam] = [
    {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}
]

assert model in [listed.id for listed in client.models.list()]

plain = client.chat.completions.create(model=model, messages=messages, user="ana")
assert plain.id.startswith("task_")
assert plain.choices[0].message.content == "a bright green"

chunks = list(
    client.chat.completions.create(
        model=model, messages=messages, stream=True, stream_options={"include_usage": True}
    )
)
assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == "a bright green"
assert chunks[-1].usage and chunks[-1].usage.total_tokens == 14

asked = client.chat.completions.create(model=model, messages=messages, tools=tools)
with client.chat.completions.stream(model=model, messages=messages, tools=tools) as stream:
    streamed = stream.get_final_completion()
for completion in (asked, streamed):
    (call,) = completion.choices[0].message.tool_calls or []
    assert call.type == "function"
    assert (call.function.name, call.function.arguments) == ("look", '{"at":"lime"}')

messages += [
    {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "green"},
]
answer = client.chat.completions.create(model=model, messages=messages, tools=tools)
assert answer.choices[0].message.content == "It is green."

try:
    client.chat.completions.create(model="skill/none", messages=messages)
except openai.NotFoundError as error:
    assert "there is no skill" in error.message
else:
    raise AssertionError("an unknown skill was answered")
