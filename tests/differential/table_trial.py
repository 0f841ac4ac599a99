"""Runs one table-tool write through the gate and in plain SQL, and judges the two."""

import json
from dataclasses import dataclass

import psycopg

from column_types import quote
from random_writes import Write, new_record


class Fault(Exception):
    pass


@dataclass
class Row:
    key: dict
    cells: dict


def snapshot(connection, schema):
    """Every row, by its table and its tag."""

    def select(table):
        key = ", ".join(f"{quote(column.name)}, {column.sql}::text" for column in table.key)
        cells = ", ".join(f"{quote(column.name)}, {column.type.comparable(column.sql)}" for column in table.columns)
        return f"SELECT '{table.name}', tag, json_build_object({key}), json_build_object({cells}) FROM {table.name}"

    found = connection.execute(" UNION ALL ".join(map(select, schema.tables))).fetchall()
    rows = {(table, tag): Row(key, cells) for table, tag, key, cells in found}
    if len(rows) != len(found):
        raise Fault("a row was written twice")
    return rows


def differences(one, other):
    """For each row that differs, the cells that do."""
    changed = {}
    for id in sorted(one.keys() | other.keys()):
        old, new = (rows[id].cells if id in rows else {} for rows in (one, other))
        if old != new:
            changed[id] = {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}
    return changed


def fill(connection, random, schema):
    """Returns the SQL that it took, to reproduce a fault with."""
    connection.execute(";".join(schema.ddl))
    done = list(schema.ddl)
    for table, wanted in zip(schema.tables, (5, 6), strict=True):
        goal = len(done) + wanted
        for attempt in range(60):
            # Numbered here, so that failed attempts leave no gaps for the children's references to fall into.
            serial = len(done) - goal + wanted + 1
            statement = Write(table, "insert", []).statement(new_record(random, table), serial)
            try:
                connection.execute(statement)
                done.append(statement)
            except (psycopg.IntegrityError, psycopg.DataError):
                assert attempt < 59 or table is schema.child or serial > 1, f"no row fits {schema.ddl}"
            if len(done) == goal:
                break
        if table.having("serial"):
            done.append(f"SELECT setval(pg_get_serial_sequence('{table.name}', 'id'), {wanted})")
            connection.execute(done[-1])
    return done


class Trial:
    """One schema's run of writes. After a fault its twins differ, so it can't go on."""

    def __init__(self, callers, twins, schema, history):
        self.callers, self.twins, self.schema, self.history = callers, twins, schema, history
        self.rows = snapshot(twins.target, schema)

    def run(self, write):
        """Returns `accepted`, `rightly refused` or `needlessly refused`, and the gate's last answer."""
        answer = staged = self.callers.prepare(write.tool, write.input)
        if not staged.refused:
            answer = self.callers.decide("confirm", staged.action)
        if answer.status >= 500 or (not answer.refused and answer.action["status"] not in ("confirmed", "failed")):
            raise Fault(f"the gate answered {answer}")
        shown, failed = [], set()
        if not answer.refused and answer.action["status"] == "confirmed":
            failed_ids = {failure["recordId"] for failure in answer.action["failedRecords"]}
            shown = [record for record in staged.action["records"] if record["recordId"] not in failed_ids]
            failed = {record["label"] for record in staged.action["records"] if record["recordId"] in failed_ids}
        after = snapshot(self.twins.target, self.schema)
        self.check_card(write, shown, after)
        verdict = "accepted" if shown and not failed else self.judge_refusal(write)
        if shown:
            self.check_twin(write, [record for record in write.records if record.tag not in failed], after)
        self.rows = after
        return verdict, answer

    def check_card(self, write, shown, after):
        table = write.table
        cards = {(table.name, record["label"]): record["fieldDiff"] for record in shown}
        derived = {column.name for column in table.having("derived")}
        for id, cells in differences(self.rows, after).items():
            if id not in cards:
                raise Fault(f"a row changed that the card didn't show: {id} {cells}")
            if write.operation == "update" and cells.keys() - derived - {diff["field"] for diff in cards[id]}:
                raise Fault(f"a field changed that the card didn't show: {id} {cells}")
        sides = {"insert": {"after": after}, "delete": {"before": self.rows}}
        for side, rows in sides.get(write.operation, {"before": self.rows, "after": after}).items():
            for id, diffs in cards.items():
                if id not in rows:
                    raise Fault(f"the card shows a row that isn't there: {id}")
                for diff in diffs:
                    self.check_shown(table.column(diff["field"]), diff[side], rows[id].cells[diff["field"]])

    def check_shown(self, column, shown, stored):
        type = column.type
        # The domain's own check depends on the time zone.
        name = "timestamptz" if type.sql == "morning" else type.sql.partition(" COLLATE")[0]
        [(meant,)] = self.twins.target.execute(f"SELECT {type.comparable(f'({type.literal(shown)})::{name}')}")
        if meant != stored:
            raise Fault(f"the card shows {json.dumps(shown)} for {column.definition}, which holds {stored}")

    def judge_refusal(self, write):
        """A refusal is needless if plain SQL takes the write, and changes its rows and no others."""
        plain, named = self.twins.plain, {(write.table.name, record.tag) for record in write.records}
        serials = {record.tag: 10_000 + n for n, record in enumerate(write.records)}
        before = snapshot(plain, self.schema)
        try:
            with plain.transaction(force_rollback=True):
                plain.execute(";".join([*next(write.scripts(write.records, serials)), "SET CONSTRAINTS ALL IMMEDIATE"]))
                changed = differences(before, snapshot(plain, self.schema)).keys()
        except (psycopg.IntegrityError, psycopg.DataError):
            return "rightly refused"
        return "needlessly refused" if changed and changed <= named else "rightly refused"

    def check_twin(self, write, records, after):
        serials = {tag: row.key.get("id") for (table, tag), row in after.items() if table == write.table.name}
        for script in write.scripts(records, serials):
            try:
                self.twins.plain.execute(";".join(script))
            except (psycopg.IntegrityError, psycopg.DataError) as error:
                refusal = error
                continue
            if unequal := differences(after, snapshot(self.twins.twin, self.schema)):
                raise Fault(f"the tables differ, as (gate, plain SQL): {unequal}\nPlain SQL: {script}")
            self.history += script
            return
        raise Fault(f"the gate wrote what plain SQL refuses: {refusal}\nPlain SQL: {script}")
