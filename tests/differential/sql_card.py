"""Holds a change's records against what happened to the tables."""

import json
from collections import defaultdict

from sql_tables import SET_BY_TRIGGER, TENANT_COLUMN
from sql_values import exact
from table_trial import Fault


def is_link(diff):
    return diff["after"] is None and bool(diff.get("afterDisplay"))


def short_name(table):
    return table.rpartition(".")[2].strip('"')


def grouped(action):
    """Each record with its group."""
    groups = [group for group in action["recordGroups"] for _ in range(group["recordCount"])]
    ids = [record["recordId"] for record in action["records"]]
    if not len(groups) == len(ids) == len(set(ids)):
        raise Fault(f"the groups {action['recordGroups']} don't fit the records {ids}")
    return zip(groups, action["records"], strict=True)


def key_of(table, row):
    return tuple(str(row[name]) for name in table.key)


def take(rows, table, cells):
    """Removes and returns a row that has these cells."""
    keys = [key_of(table, cells)] if set(table.key) <= cells.keys() else list(rows)
    for key in keys:
        if key in rows and all(exact(rows[key][name]) == exact(value) for name, value in cells.items()):
            return rows.pop(key)
    raise Fault(
        f"the card shows a row of {table.name} that wasn't written: {cells}\nWritten: {list(rows.values())[:5]}"
    )


def check_card(action, delta, visible):
    """Every record was written as shown, and nothing else was: no other row, field or hidden value."""
    removed, added = defaultdict(dict), defaultdict(dict)
    for by_table, rows in ((removed, delta.removed), (added, delta.added)):
        for name, row in rows:
            if name not in visible or row.get(TENANT_COLUMN, "acme") != "acme":
                raise Fault(f"a row changed that isn't the caller's: {name} {row}")
            by_table[name][key_of(visible[name], row)] = row
    new_keys = {each["recordId"]: each["id"] for each in action["executionResult"]["output"]["newKeys"]}

    for group, record in grouped(action):
        table, diffs = visible[short_name(group["table"])], record["fieldDiff"]
        prefix, _, id = record["recordId"].partition(":")
        if short_name(prefix) != table.name or {diff["field"] for diff in diffs} - set(table.columns):
            raise Fault(f"the record {record} doesn't fit its group {group}")
        after = {diff["field"]: diff["after"] for diff in diffs if not is_link(diff)}
        if group["operation"] == "create":
            key = new_keys.pop(record["recordId"], None)
            if key is None and id.startswith("new-"):
                raise Fault(f"newKeys lacks {record['recordId']}")
            if key is not None:
                after = (key if isinstance(key, dict) else {table.key[0]: key}) | after
            take(added[table.name], table, after)
            continue
        old = removed[table.name].pop(key_of(table, json.loads(id)) if len(table.key) > 1 else (id,), None)
        if old is None or any(exact(diff["before"]) != exact(old[diff["field"]]) for diff in diffs):
            raise Fault(f"the card shows {record}, but the row that changed was {old}")
        if group["operation"] == "update":
            free = {SET_BY_TRIGGER, *table.generated, *(diff["field"] for diff in diffs)}
            take(added[table.name], table, {name: value for name, value in old.items() if name not in free} | after)

    unshown = [(name, row) for side in (removed, added) for name, rows in side.items() for row in rows.values()]
    if unshown or new_keys:
        raise Fault(f"rows changed that the card didn't show: {unshown[:5]}; new keys of no record: {new_keys}")
