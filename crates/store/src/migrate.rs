use countersign_receipts::sql_state;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AssertSqlSafe, Connection};

use crate::{Store, planner};

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!();
    // The database may also be an application's, with sqlx migrations of its own.
    migrator.dangerous_set_table_name("ai_action_migrations");
    // During an upgrade, or after a rollback, a newer version has been here.
    migrator.set_ignore_missing(true);
    // Its own lock is the session's, which a pooler would pass on to other clients.
    migrator.set_locking(false);
    migrator
}

impl Store {
    /// Any number of processes may do this at once.
    pub async fn migrate(&self) -> Result<(), MigrateError> {
        // The tables stay where they are. A role named countersign would otherwise get a second, empty set
        // once the receipts' schema exists, since a role's namesake comes first in its search path.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0; {};
             SELECT pg_advisory_xact_lock(hashtext('countersign.migrations'));
             SELECT set_config('search_path', relnamespace::regnamespace::text, true)
             FROM pg_class WHERE relname = 'ai_action_migrations' AND pg_table_is_visible(oid)",
            planner::as_built()
        );
        let mut connection = self.pool.without_time_limit().await?;
        let mut transaction = connection.begin_with(AssertSqlSafe(begin)).await?;
        migrator().run(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Whether every migration that this version knows has been applied.
    pub async fn is_migrated(&self) -> sqlx::Result<bool> {
        const UNDEFINED_TABLE: &str = "42P01";
        let known: Vec<i64> = migrator().iter().map(|migration| migration.version).collect();
        let query = sqlx::query_scalar("SELECT $1 <@ ARRAY(SELECT version FROM ai_action_migrations WHERE success)");
        match self.pool.run(async |db| query.bind(known).fetch_one(db).await).await {
            Err(error) if sql_state(&error).as_deref() == Some(UNDEFINED_TABLE) => Ok(false),
            other => other,
        }
    }
}
