"""The steps in docs/operations.md, run as they are written."""

import re

from compose_file import ROOT


def sql_blocks(heading):
    section = (ROOT / "docs/operations.md").read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    return re.findall(r"```sql\n(.*?)```", section, re.DOTALL)


def test_a_restored_backup_serves_and_runs_nothing_that_is_in_doubt(stack, callers):
    pending, approved = callers.stage_product(), callers.stage_product()
    services, dump = ["prepare", "execution", "sweeper", "notifier"], str(stack.folder / "gate.dump")
    for name in services:
        stack.stop(name)
    # Approved but not yet started, with a provider that keeps no receipts.
    stack.sql(
        """UPDATE ai_pending_actions SET status = 'executing', resolved_by_user_id = 'you', lease_expires_at = now(),
           deadline_at = now() + interval '1 hour' WHERE id = %s""",
        [approved],
    )
    owner = stack.environment("migrate")["COUNTERSIGN_DATABASE_URL"]
    stack.run("migrate", ["pg_dump", "--format=custom", "--file", dump, owner]).check_returncode()
    stack.sql("DROP DATABASE countersign WITH (FORCE)", database="postgres")

    stack.start("databases")
    stack.run("migrate", ["pg_restore", "--dbname", owner, dump]).check_returncode()
    stack.start("migrate")
    stack.start("grants")
    with stack.connect("migrate") as database:
        database.execute(*sql_blocks("Backup and restore"))
    stack.up(*services)

    callers.wait_until_counted(approved)
    assert approved in [str(row[0]) for row in stack.sql(sql_blocks("An action ended")[0])]
    assert callers.steps(pending) == ["staged", "cancelled"]
    callers.create_table()


def test_a_module_and_a_subscriber_prune_their_own_tables(stack, callers):
    tables = [("workspace", "countersign.receipts"), ("subscriber", "countersign.handled_events")]
    callers.create_table()
    (statements,) = sql_blocks("Retention")
    for database, table in tables:
        stack.sql(f"UPDATE {table} SET created_at = now() - interval '1 year'", database=database)
    callers.create_table()
    for database, table in tables:
        stack.sql(statements, database=database)
        assert stack.sql(f"SELECT count(*) FROM {table}", database=database) == [(1,)]
