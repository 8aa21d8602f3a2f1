"""Serves the `Service` of service.py as a JSON API. Usage: python3 app.py [PORT]

GET    /NAME       list()
POST   /NAME       create(body)
GET    /NAME/ID    get(id)
PUT    /NAME/ID    update(id, body), and PATCH too
DELETE /NAME/ID    delete(id)
"""

import importlib
import json
import os
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from wsgiref.simple_server import make_server

service = importlib.import_module("service").Service()
NAME = str(getattr(service, "name", "items")).strip("/").lower()


def route(method: str, parts: list[str], body: dict[str, Any]) -> tuple[HTTPStatus, Any]:
    if parts == [""]:
        return HTTPStatus.OK, {"resources": [f"/{NAME}"]}
    if parts[0] != NAME or len(parts) > 2 or not all(part.isdecimal() for part in parts[1:]):
        raise LookupError
    if len(parts) == 1:
        if method == "GET":
            return HTTPStatus.OK, list(service.list())
        if method == "POST":
            return HTTPStatus.CREATED, service.create(body)
    elif (item := service.get(number := int(parts[1]))) is None:
        raise LookupError
    elif method == "GET":
        return HTTPStatus.OK, item
    elif method in ("PUT", "PATCH"):
        service.update(number, body)
        return HTTPStatus.OK, service.get(number)
    elif method == "DELETE":
        service.delete(number)
        return HTTPStatus.OK, item
    return HTTPStatus.METHOD_NOT_ALLOWED, {"error": f"{method} is not allowed here"}


def application(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    method = environ["REQUEST_METHOD"]
    try:
        body = json.loads(environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)) or "{}")
        if isinstance(body, dict):
            status, data = route(method, environ["PATH_INFO"].strip("/").split("/"), body)
        else:
            status, data = HTTPStatus.BAD_REQUEST, {"error": "the body must be a JSON object"}
    except ValueError as error:
        status, data = HTTPStatus.BAD_REQUEST, {"error": str(error)}
    except LookupError as error:
        is_field = method == "POST" and error.args
        status = HTTPStatus.BAD_REQUEST if is_field else HTTPStatus.NOT_FOUND
        data = {"error": f"the body needs {error}" if is_field else "not found"}
    start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
    return [json.dumps(data, default=str).encode()]


if __name__ == "__main__":
    port = int(sys.argv[1] if len(sys.argv) > 1 else os.environ.get("PORT", "8000"))
    print(f"Serving http://127.0.0.1:{port}/{NAME}", flush=True)
    make_server("127.0.0.1", port, application).serve_forever()
