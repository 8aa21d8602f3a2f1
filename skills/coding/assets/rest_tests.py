"""What every client of the API relies on. Run: python3 -m unittest"""

import importlib
import unittest
from typing import Any

app = importlib.import_module("app")


def ask(method: str, *item: object) -> Any:
    return app.route(method, [app.NAME, *map(str, item)], {})[1]


class ApiTest(unittest.TestCase):
    def test_each_new_item_has_its_own_id_and_is_listed(self) -> None:
        first, second = ask("POST")["id"], ask("POST")["id"]
        self.assertNotEqual(first, second)
        self.assertEqual([ask("GET", first)["id"], ask("GET", second)["id"]], [first, second])
        self.assertLessEqual({first, second}, {item["id"] for item in ask("GET")})

    def test_a_deleted_item_is_gone_and_the_others_stay(self) -> None:
        first, second = ask("POST")["id"], ask("POST")["id"]
        ask("DELETE", first)
        self.assertRaises(LookupError, ask, "GET", first)
        self.assertEqual(ask("GET", second)["id"], second)
