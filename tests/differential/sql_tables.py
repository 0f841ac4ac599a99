"""A database's tables, how they differ from the rows that they began with, and the way back to those."""

from dataclasses import dataclass, field

from sql_values import MADE_UP_KEY, portable, results_of

TENANT_COLUMN, SET_BY_TRIGGER = "tenant_id", "updated_at"
CATALOG = """
SELECT c.relname, format('%I.%I', n.nspname, c.relname), c.relkind = 'v', array_agg(attname::text ORDER BY attnum),
    coalesce(array_agg(attname::text) FILTER (WHERE attnum = ANY (k.conkey)), '{}'),
    coalesce(array_agg(attname::text) FILTER (WHERE attgenerated <> ''), '{}'),
    coalesce(array_agg(attname::text) FILTER (WHERE attidentity = 'a'), '{}')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    LEFT JOIN pg_constraint k ON conrelid = c.oid AND contype = 'p'
WHERE nspname IN ('public', 'warehouse') AND relkind IN ('r', 'p', 'v') AND NOT relispartition
    AND attnum > 0 AND NOT attisdropped
GROUP BY 1, 2, 3 ORDER BY 1
"""


@dataclass
class Table:
    name: str
    sql: str
    is_view: bool
    columns: list
    key: list
    generated: list
    always_identity: list

    @property
    def writable(self):
        return [name for name in self.columns if name not in [*self.generated, *self.always_identity, SET_BY_TRIGGER]]


def tables_of(connection):
    return {row[0]: Table(*row) for row in connection.execute(CATALOG)}


@dataclass
class Delta:
    """Each is a list of a table's name and a row. An updated row is in both."""

    removed: list = field(default_factory=list)
    added: list = field(default_factory=list)

    def key_names(self):
        """Names each generated key after its row, since two runs needn't draw the same numbers."""
        rows = [(table, row) for table, row in self.added if MADE_UP_KEY.fullmatch(str(row.get("id")))]
        return {str(row["id"]): f"{table} {portable(row)}" for table, row in rows}

    def through(self, tables):
        """Only these tables' columns, less what triggers set."""

        def narrowed(rows):
            return [
                (table, {name: row[name] for name in tables[table].columns if name != SET_BY_TRIGGER})
                for table, row in rows
            ]

        removed, added = narrowed(self.removed), narrowed(self.added)
        same = {repr(each) for each in removed} & {repr(each) for each in added}
        return Delta(*([each for each in rows if repr(each) not in same] for rows in (removed, added)))

    def lines(self):
        names, sides = self.key_names(), {"-": self.removed, "+": self.added}
        return sorted(f"{sign} {table} {portable(row, names)}" for sign, rows in sides.items() for table, row in rows)


class Baseline:
    """Keeps a copy of each table in the database itself, so that only differences travel."""

    def __init__(self, connection):
        self.connection = connection
        self.tables = {name: table for name, table in tables_of(connection).items() if not table.is_view}
        copies = [f'CREATE TABLE baseline."{name}" AS TABLE {table.sql}' for name, table in self.tables.items()]
        connection.execute(";".join(["CREATE SCHEMA baseline", *copies, "ANALYZE"]))

    def delta(self):
        # As text, 1.0 differs from 1.00.
        select = "SELECT a.* FROM {} a WHERE NOT EXISTS (SELECT FROM {} b WHERE (a.*)::text = (b.*)::text)"
        delta = Delta()
        for name, table in self.tables.items():
            pair = f'baseline."{name}"', table.sql
            results = results_of(self.connection, f"{select.format(*pair)}; {select.format(*reversed(pair))}")
            for rows, result in zip((delta.removed, delta.added), results, strict=True):
                rows += [(name, dict(zip(result.columns, row, strict=True))) for row in result.rows]
        return delta

    def restore(self, delta=None):
        delta = delta or self.delta()
        script = ["SET LOCAL session_replication_role = replica"]
        for name in {name for name, _ in delta.removed + delta.added}:
            table = self.tables[name]
            columns = ", ".join(f'"{column}"' for column in table.columns if column not in table.generated)
            copy = f'OVERRIDING SYSTEM VALUE SELECT {columns} FROM baseline."{name}"'
            script += [f"DELETE FROM {table.sql}", f"INSERT INTO {table.sql} ({columns}) {copy}"]
        with self.connection.transaction():
            self.connection.execute(";".join(script))

    def sort(self):
        """Stores the rows in key order. Their order decides which one an error is about."""
        keys = "SELECT indrelid::regclass::text, relname FROM pg_index JOIN pg_class ON oid = indexrelid"
        ours = "indisprimary AND relkind = 'i' AND relnamespace::regnamespace::text IN ('public', 'warehouse')"
        found = self.connection.execute(f"{keys} WHERE {ours}").fetchall()
        self.connection.execute(";".join(f'CLUSTER {table} USING "{index}"' for table, index in found))
