"""Copies one finished task of a SQLite store, with every row that belongs to it. Usage: DATABASE TASK COPIES

The copies are a second apart and end where the task began. Each has an id and a file digest of its own.
"""

import os
import sqlite3
import sys

OWNERS = ("task_id", "holder")


def copied(column: str, kind: str) -> str:
    """The SQL for a column's value in a copy."""
    if kind == "TEXT":
        return f"replace(replace(original.{column}, :task, copy.id), :digest, copy.digest)"
    if column.endswith("_at"):
        return f"original.{column} - copy.age * 1000000"
    return f"original.{column}"


def belonging(table: str, columns: list[str]) -> str | None:
    """The condition that picks the task's rows in a table."""
    if table == "tasks":
        return "id = :task"
    if owner := next((owner for owner in OWNERS if owner in columns), None):
        return f"{owner} = :task"
    return "digest = :digest" if "digest" in columns else None


def main() -> None:
    file, task, copies = sys.argv[1], sys.argv[2], int(sys.argv[3])
    db = sqlite3.connect(file, isolation_level=None)
    db.executescript(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000; PRAGMA temp_store = MEMORY"
    )
    ((digest,),) = db.execute("SELECT digest FROM holds WHERE holder = ?", [task])
    ((began,),) = db.execute("SELECT created_at FROM tasks WHERE id = ?", [task])
    names = {"task": task, "digest": digest, "began": began // 1000, "copies": copies}
    db.execute("BEGIN")
    db.execute(
        """CREATE TEMP TABLE copy AS
           WITH RECURSIVE ages(age) AS (SELECT :copies UNION ALL SELECT age - 1 FROM ages WHERE age > 1)
           SELECT age, printf('task_%012x%s', :began - age * 1000, lower(hex(randomblob(8)))) AS id,
                  lower(hex(randomblob(32))) AS digest FROM ages""",
        names,
    )
    tables = db.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'")
    filled = []
    for (table,) in tables.fetchall():
        columns = dict(db.execute("SELECT name, type FROM pragma_table_info(?)", [table]))
        if condition := belonging(table, list(columns)):
            db.execute(f"CREATE TEMP TABLE original AS SELECT * FROM {table} WHERE {condition}", names)
            values = ", ".join(copied(*column) for column in columns.items())
            insert = f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM copy CROSS JOIN original"
            rows = db.execute(insert, names).rowcount
            db.execute("DROP TABLE original")
            if rows:
                filled.append(f"{rows} in {table}")
    db.execute("COMMIT")
    db.execute("PRAGMA journal_mode = WAL").fetchall()
    db.close()
    with open(file, "rb") as written:
        os.fsync(written.fileno())
    print(f"Rows added: {', '.join(filled)}; {os.path.getsize(file) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
