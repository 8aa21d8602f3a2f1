"""A user's program that asks for the skill through one of the official clients. Its argument says which, and how."""

import json
import sys
from typing import Any

MODEL = "skill/colour"


def ask(way: str, messages: Any) -> str:
    if way.startswith("messages"):
        import anthropic

        claude = anthropic.Anthropic()
        if way == "messages":
            return "".join(block.text for block in claude.messages.create(model=MODEL, max_tokens=9, messages=messages).content if block.type == "text")
        with claude.messages.stream(model=MODEL, max_tokens=9, messages=messages) as stream:
            return stream.get_final_text()

    import openai

    client = openai.OpenAI()
    if way == "responses":
        return client.responses.create(model=MODEL, input=messages).output_text
    if way == "responses-stream":
        with client.responses.stream(model=MODEL, input=messages) as events:
            return events.get_final_response().output_text
    chunks = client.chat.completions.create(model=MODEL, messages=messages, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


print(ask(sys.argv[1], json.load(sys.stdin)["messages"]))
