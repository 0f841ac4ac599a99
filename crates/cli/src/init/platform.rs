//! Tables that belong to a hosting platform or a migration tool, and not to the application. It goes by names alone.

use countersign_providers::TableSurvey;

const SCHEMAS: &str = "_analytics _realtime _timescaledb_internal auth cron drizzle extensions graphile_migrate graphql \
    graphql_public hdb_catalog heroku_ext neon_auth net pgbouncer pgmq pgsodium pgsodium_masks realtime sqitch storage \
    supabase_functions supabase_migrations vault";

/// In lower case.
const MIGRATION_TABLES: &str = "__diesel_schema_migrations __drizzle_migrations __efmigrationshistory _prisma_migrations \
    _sqlx_migrations _yoyo_log _yoyo_migration _yoyo_version aerich alembic_version ar_internal_metadata \
    atlas_schema_revisions databasechangelog databasechangeloglock django_migrations doctrine_migration_versions \
    flyway_schema_history goose_db_version gorp_migrations knex_migrations knex_migrations_lock kysely_migration \
    kysely_migration_lock migrations mikro_orm_migrations payload_migrations pgmigrations phinxlog refinery_schema_history schema_migrations \
    schema_version seaql_migrations sequelizemeta typeorm_metadata yoyo_lock";

/// What to call it when saying that it is left out. None for a table of the application.
pub fn foreign_name(table: &TableSurvey) -> Option<String> {
    if SCHEMAS.split(' ').any(|schema| schema == table.schema) {
        return Some(format!("the schema {}", table.schema));
    }
    MIGRATION_TABLES.split(' ').any(|name| name.eq_ignore_ascii_case(&table.name)).then(|| table.sql.clone())
}
