"""Runs the task row on LangGraph, in the working folder. The job is JSON in the first argument; figures go to stdout."""

import asyncio
import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

FOLDER: ContextVar[Path] = ContextVar("folder")


# The tools are coroutines, which spares LangGraph a thread for each call.
async def write_file(path: str, content: str) -> str:
    """Write a text file."""
    (FOLDER.get() / path).write_text(content)
    return f"Wrote {path}"


async def read_file(path: str) -> str:
    """Read a text file."""
    return (FOLDER.get() / path).read_text()


async def work(agent: Any, goals: Iterator[str], outputs: list[str]) -> None:
    for goal in goals:
        with tempfile.TemporaryDirectory(dir=".") as folder:
            FOLDER.set(Path(folder))
            state = await agent.ainvoke(
                {"messages": [{"role": "user", "content": goal}]},
                {"configurable": {"thread_id": goal}},
                durability="sync",
            )
        outputs.append(state["messages"][-1].content)


async def run(agent: Any, goals: Sequence[str], width: int) -> list[str]:
    outputs: list[str] = []
    queue = iter(goals)
    await asyncio.gather(*(work(agent, queue, outputs) for _ in range(width)))
    return outputs


def peak_kib() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0])


async def main() -> None:
    job = json.loads(sys.argv[1])
    model = import_module("langchain_openai").ChatOpenAI(
        model="scripted", base_url=job["url"], api_key="none"
    )
    saver = import_module("langgraph.checkpoint.sqlite.aio").AsyncSqliteSaver
    async with saver.from_conn_string("checkpoints.db") as checkpointer:
        agent = import_module("langchain.agents").create_agent(
            model,
            [write_file, read_file],
            system_prompt=job["instructions"],
            checkpointer=checkpointer,
        )
        await run(agent, job["warm_up"], job["width"])
        cpu, started = time.process_time(), time.perf_counter()
        outputs = await run(agent, job["goals"], job["width"])
        cpu, elapsed = time.process_time() - cpu, time.perf_counter() - started
    print(json.dumps([cpu, elapsed, peak_kib(), outputs]))


if __name__ == "__main__":
    import_module("uvloop").run(main())
