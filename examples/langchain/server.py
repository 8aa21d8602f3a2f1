"""Offers LangChain tools to Hivewright as an MCP server. Put your own in TOOLS."""

import argparse
import asyncio
import json
import socket
from datetime import date
from typing import Any

import uvicorn
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server


@tool
def count_weekdays(start: date, end: date) -> int:
    """Count the days from Monday to Friday between two dates, both included."""
    if end < start:
        raise ValueError("end is before start; swap them")
    weeks, rest = divmod((end - start).days + 1, 7)
    return 5 * weeks + sum((start.weekday() + day) % 7 < 5 for day in range(rest))


TOOLS: dict[str, BaseTool] = {each.name: each for each in [count_weekdays]}
# If the server is `trusted`, Hivewright takes these for reads, which it may repeat and may call in an evaluation.
READ_ONLY = {"count_weekdays"}


async def list_tools(
    _context: ServerRequestContext[Any], _page: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=each.description,
                input_schema=convert_to_openai_tool(each)["function"]["parameters"],
                annotations=types.ToolAnnotations(read_only_hint=name in READ_ONLY),
            )
            for name, each in TOOLS.items()
        ]
    )


async def call_tool(
    _context: ServerRequestContext[Any], call: types.CallToolRequestParams
) -> types.CallToolResult:
    try:
        output = await TOOLS[call.name].ainvoke(call.arguments or {})
    except Exception as error:  # noqa: BLE001 - the model is told, and can try again
        return result(f"{type(error).__name__}: {error}", is_error=True)
    text = output if isinstance(output, str) else json.dumps(output, default=str)
    return result(text, is_error=False)


def result(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=text)], is_error=is_error
    )


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def serve_http(server: Server[Any], port: int) -> None:
    # There is no authentication, so only this machine may connect.
    with socket.create_server(("127.0.0.1", port)) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        config = uvicorn.Config(server.streamable_http_app(), log_level="warning")
        uvicorn.Server(config).run([listener])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, help="serve HTTP, not stdio; 0 picks one")
    port = parser.parse_args().port
    server: Server[Any] = Server(
        "langchain", on_list_tools=list_tools, on_call_tool=call_tool
    )
    if port is None:
        asyncio.run(serve_stdio(server))
    else:
        serve_http(server, port)


if __name__ == "__main__":
    main()
