"""A LangChain program that routes a support message and drafts a subject line for it, in two model calls.

It knows nothing of Hivewright. The names of its models are all that was changed, and its base URL and key come from
OPENAI_BASE_URL and OPENAI_API_KEY.
"""

import json
import sys

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

router = ChatOpenAI(model="skill/router", temperature=0, max_completion_tokens=16)
writer = ChatOpenAI(model="default", temperature=0, max_completion_tokens=16)

route = ChatPromptTemplate([("user", "{message}")]) | router | StrOutputParser()
subject = (
    ChatPromptTemplate([("system", "Write a short subject line for the {queue} team."), ("user", "{message}")])
    | writer
    | StrOutputParser()
)


def main() -> None:
    message = json.load(sys.stdin)["input"]
    queue = route.invoke({"message": message}).strip().lower()
    print(f"[{queue}] {subject.invoke({'queue': queue, 'message': message}).strip()}")


if __name__ == "__main__":
    main()
