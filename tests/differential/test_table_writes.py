"""Random table-tool writes on random schemas, against the same writes in plain SQL on a twin."""

import json
from collections import Counter
from contextlib import ExitStack
from random import Random

import pytest

from callers import agent_section, callers_of, section
from column_types import PRELUDE
from dev_gate import running_gate
from key_pairs import pairs_for
from random_schemas import SETTINGS, Decks, Schema
from random_writes import random_writes
from table_trial import Fault, Trial, fill
from twins import new_twins

DATABASES, SCHEMAS_IN_EACH, WRITES_ON_EACH = 4, 9, 12
TIERS = {"insert": "write", "update": "write", "delete": "danger"}
# Of the writes that plain SQL takes without touching other rows; and of all, lest the generator go bad.
FLOOR, FLOOR_OF_ALL = 0.95, 0.35


class Database:
    def __init__(self, name, decks, pairs):
        self.name, self.random, self.histories = name, decks.random, {}
        self.settings = {setting: decks.deal(setting, values) for setting, values in SETTINGS.items()}
        self.schemas = [Schema(f"{name}_{n}", decks, pairs) for n in range(SCHEMAS_IN_EACH)]
        self.variable = f"TEST_{name.upper()}_URL"

    def fill(self, connection):
        connection.execute(PRELUDE)
        self.histories = {schema.name: fill(connection, self.random, schema) for schema in self.schemas}

    def tools(self):
        for table in (table for schema in self.schemas for table in schema.tables):
            for operation, tier in TIERS.items():
                columns = [column.name for column in table.granted(operation)]
                keys = {"provider": self.name, "tier": tier, "operation": operation, "table": table.name}
                yield f"{table.name}.{operation}", keys | {"columns": columns, "tenant": "acme", "label_column": "tag"}


def configuration(databases):
    tools = {name: keys for database in databases for name, keys in database.tools()}
    providers = [section("providers", each.name, kind="postgres", url_env=each.variable) for each in databases]
    return "".join(
        [*providers, *(section("tools", name, **keys) for name, keys in tools.items()), agent_section(tools)]
    )


def try_writes(trial, random, count, verdicts, needless):
    for write in random_writes(random, trial.schema, count, lambda: trial.rows):
        call = f"{write.tool} {json.dumps(write.input, ensure_ascii=False)}"
        try:
            verdict, answer = trial.run(write)
        except Fault as fault:
            raise Fault(f"{fault}\nCall: {call}") from None
        verdicts[verdict] += 1
        if verdict == "needlessly refused":
            needless.append(f"{call}\n    {answer}")


@pytest.mark.timeout(1800)
def test_the_tables_end_as_after_plain_sql_and_only_shown_rows_change(server, seed, scale):
    decks, pairs = Decks(Random(seed)), pairs_for(int(server.sql("SHOW server_version_num")[0][0]))
    databases = [Database(f"db{n}", decks, pairs) for n in range(DATABASES)]
    verdicts, needless, faults = Counter(), [], []
    with ExitStack() as stack:
        twins = {each.name: stack.enter_context(new_twins(server, each.fill, each.settings)) for each in databases}
        urls = {each.variable: twins[each.name].url for each in databases}
        callers = stack.enter_context(callers_of(stack.enter_context(running_gate(configuration(databases), env=urls))))
        for database in databases:
            for schema in database.schemas:
                trial = Trial(callers, twins[database.name], schema, database.histories[schema.name])
                try:
                    # Its own generator, so that a fault in one schema doesn't change the writes on the next.
                    try_writes(
                        trial, Random(f"{seed} {schema.name}"), round(WRITES_ON_EACH * scale), verdicts, needless
                    )
                except Fault as fault:
                    faults.append(f"FAULT in {schema.name}: {fault}\nSettings: {database.settings}")
                    print(f"-- {schema.name} up to its fault, after column_types.PRELUDE", *trial.history, sep=";\n")

    print(f"Seed {seed}: {dict(verdicts)}", *(f"Needlessly refused: {each}" for each in needless), sep="\n")
    accepted = verdicts["accepted"]
    if accepted < FLOOR * (accepted + len(needless)) or accepted < FLOOR_OF_ALL * verdicts.total():
        faults.append(f"Too few writes were accepted: {dict(verdicts)}")
    if faults:
        pytest.fail("\n\n".join(faults), pytrace=False)
