"""Random writes, each as a table tool's input and as plain SQL."""

from dataclasses import dataclass

from random_schemas import Table, listed


@dataclass
class Record:
    tag: str
    key: dict
    values: dict


@dataclass
class Write:
    table: Table
    operation: str
    records: list

    @property
    def tool(self):
        return f"{self.table.name}.{self.operation}"

    @property
    def input(self):
        def of(record):
            id = record.key if len(record.key) != 1 else next(iter(record.key.values()))
            shapes = {"insert": {"values": record.values}, "update": {"id": id, "patch": record.values}}
            return shapes.get(self.operation, {"id": id})

        return of(self.records[0]) if len(self.records) == 1 else {"records": list(map(of, self.records))}

    def statement(self, record, serial=None):
        """`serial` is the number for a generated key, since a sequence doesn't roll back with a failed record."""
        table, values = self.table, record.values
        if self.operation == "insert":
            values = values | {column.name: serial for column in table.having("serial") if serial}
            columns = [table.column(name) for name in values]
            literals = ", ".join(column.type.literal(values[column.name]) for column in columns)
            return f"INSERT INTO {table.name} ({listed(columns)}) OVERRIDING SYSTEM VALUE VALUES ({literals})"

        def equations(values):
            return [f'"{name}" = {table.column(name).type.literal(value)}' for name, value in values.items()]

        where = " AND ".join(equations(record.key))
        if self.operation == "update":
            return f"UPDATE {table.name} SET {', '.join(equations(values))} WHERE {where}"
        return f"DELETE FROM {table.name} WHERE {where}"

    def scripts(self, records, serials):
        """What "the same write" may mean: a statement for each record in turn, or all in one statement."""
        statements = [self.statement(record, serials.get(record.tag)) for record in records]
        yield statements
        if len(statements) > 1:
            yield [f"WITH {', '.join(f'w{n} AS ({sql})' for n, sql in enumerate(statements))} SELECT"]


def random_value(random, column):
    nullable = column.role in ("link", "data")
    return None if nullable and random.random() < 0.1 else random.choice(column.type.values)


def new_record(random, table):
    optional = {"link": 0.9, "data": 0.55, "key": 1}
    columns = [column for column in table.having(*optional) if random.random() < optional[column.role]]
    tag = f"row {random.getrandbits(40):010x}"
    return Record(tag, {}, {"tag": tag} | {column.name: random_value(random, column) for column in columns})


def existing_record(random, table, operation, tag, row):
    key = {column.name: row.key[column.name] for column in table.key}
    patch = {}
    if operation == "update":
        columns = table.granted("update")
        chosen = random.sample(columns, random.randint(1, 2)) + [
            c for c in table.having("link") if random.random() < 0.3
        ]
        patch = {column.name: random_value(random, column) for column in chosen}
    return Record(tag, key, patch)


def rows_of(table, rows):
    return [(tag, row) for (name, tag), row in sorted(rows.items()) if name == table.name]


def random_write(random, schema, rows):
    table = random.choice(schema.tables)
    present, size = rows_of(table, rows), random.choice([1, 1, 1, 2, 3])
    operation = random.choice(["insert", "insert", "update", "update", "update", "delete"])
    if operation == "insert" or len(present) < size:
        return Write(table, "insert", [new_record(random, table) for _ in range(size)])
    chosen = random.sample(present, size)
    return Write(table, operation, [existing_record(random, table, operation, *row) for row in chosen])


def random_writes(random, schema, count, current_rows):
    """Ends by cutting parents loose from their children, which chance alone would seldom do."""
    for _ in range(count):
        yield random_write(random, schema, current_rows())
    parent = schema.parent
    for n, (tag, row) in enumerate(rows_of(parent, current_rows())[:5]):
        patch = {column.name: None for column in parent.having("link") if n % 2}
        yield Write(parent, "update" if patch else "delete", [Record(tag, row.key, patch)])
