//! The gate's own tables in a user's database.

use async_trait::async_trait;
use countersign_types::Result;
use time::OffsetDateTime;
use uuid::Uuid;

use super::{Database, deleted_rows, receipts};
use crate::Findings;
use crate::provider::Upkeep;

#[async_trait]
impl Upkeep for Database {
    async fn install(&self) -> Result<()> {
        self.run(None, receipts::install).await.map_err(|error| error.context(format_args!("provider {:?}", self.name)))
    }

    async fn install_script(&self) -> Result<String> {
        self.run(None, receipts::script).await
    }

    async fn check_rights(&self, findings: &mut Findings) -> Result<()> {
        match self.obstacle_to_writing(self.config.retention.receipts().is_some()).await? {
            Some(problem) => findings.problems.push(problem),
            None => findings.notes.extend(self.obstacle_to_undoing().await?),
        }
        Ok(())
    }

    async fn prune_receipts(&self, cutoff: OffsetDateTime, running: &[Uuid]) -> Result<u64> {
        self.run(None, async |db| receipts::prune(db, cutoff, running).await).await
    }

    async fn prune_deleted_rows(&self) -> Result<u64> {
        self.run(None, async |db| deleted_rows::prune(db, self.config.retention.undo()).await).await
    }
}
