//! Retention. Each function removes one bounded batch of what is older than `cutoff`, and says how many rows that was.

use countersign_types::Result;
use time::OffsetDateTime;
use uuid::{Builder, Uuid};

use crate::{Store, failed};

const BATCH: i64 = 1000;

/// The lowest UUIDv7 of that moment, which lets a primary key serve as an index by age.
fn first_id_at(moment: OffsetDateTime) -> Uuid {
    let millis = u64::try_from(moment.unix_timestamp_nanos() / 1_000_000).unwrap_or_default();
    Builder::from_unix_timestamp_millis(millis, &[0; 10]).into_uuid()
}

impl Store {
    pub async fn prune_actions(&self, cutoff: OffsetDateTime) -> Result<u64> {
        let query = sqlx::query_file_scalar!("queries/prune_actions.sql", cutoff, first_id_at(cutoff), BATCH);
        self.replanned(async |db| query.fetch_one(db).await).await.map(i64::unsigned_abs).map_err(failed)
    }

    pub async fn prune_events(&self, cutoff: OffsetDateTime) -> Result<u64> {
        let query = sqlx::query_file!("queries/prune_events.sql", cutoff, BATCH);
        Ok(self.replanned(async |db| query.execute(db).await).await.map_err(failed)?.rows_affected())
    }

    pub async fn prune_history(&self, cutoff: OffsetDateTime) -> Result<u64> {
        let query = sqlx::query_file!("queries/prune_history.sql", cutoff, first_id_at(cutoff), BATCH);
        Ok(self.replanned(async |db| query.execute(db).await).await.map_err(failed)?.rows_affected())
    }

    pub async fn prune_notifications(&self) -> Result<u64> {
        let query = sqlx::query_file!("queries/prune_notifications.sql", BATCH);
        Ok(self.run(async |db| query.execute(db).await).await?.rows_affected())
    }

    /// The actions that may yet need their receipt, however old it is.
    pub async fn running(&self) -> Result<Vec<Uuid>> {
        let query = sqlx::query_file_scalar!("queries/running.sql");
        self.run(async |db| query.fetch_all(db).await).await
    }
}
