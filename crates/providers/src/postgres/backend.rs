//! A database as a provider.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use countersign_domain::action::{Staged, StoredAction};
use countersign_domain::caller::Agent;
use countersign_domain::config::{Operation, Tool};
use countersign_store::Approved;
use countersign_types::{Failure, Receipt, RecordChange, Result};
use serde_json::Value;

use super::definition::Usage;
use super::{Database, Definition, tool};
use crate::provider::{Backend, Provider, Upkeep};
use crate::{Contract, Findings, PreviewRequest, Previewed, RunError, Traits};

struct DatabaseTool<'a> {
    database: &'a Arc<Database>,
    definition: Arc<Definition>,
}

#[async_trait]
impl Provider for Arc<Database> {
    async fn open<'a>(&'a self, tool: &'a Tool) -> Result<(Arc<Contract>, Box<dyn Backend + 'a>)> {
        let definition = self.definition(tool).await?;
        Ok((definition.contract.clone(), Box::new(DatabaseTool { database: self, definition })))
    }

    async fn settle(&self, staged: &Staged, tombstone: Failure) -> Result<Receipt> {
        self.with_receipt(None, staged.id, async |_| Ok(Receipt::failed(tombstone))).await
    }

    async fn check(&self, tool: &Tool, findings: &mut Findings) -> Result<()> {
        self.check_tables(tool, findings).await
    }

    fn upkeep(&self) -> Option<&dyn Upkeep> {
        Some(&**self)
    }
}

#[async_trait]
impl Backend for DatabaseTool<'_> {
    async fn read(&self, agent: &Agent, input: &Value) -> Result<Value> {
        self.database.read_tool(&self.definition, agent, input).await
    }

    async fn preview(&self, request: &PreviewRequest<'_>) -> Result<Previewed> {
        self.database.preview(&self.definition, request).await
    }

    async fn changed_since(&self, action: &StoredAction) -> Result<Vec<String>> {
        self.database.changed_since(&self.definition, action).await
    }

    async fn write(&self, approved: Approved) -> Result<Receipt, RunError> {
        let approved = Arc::new(approved);
        let written = match self.database.write_together(&self.definition, &approved).await.map_err(RunError::Doubt)? {
            Some(receipt) => Ok(receipt),
            None => self.database.write_alone(&self.definition, &approved).await,
        };
        written
            .map_err(|error| if error.code.is_transient() { RunError::Doubt(error) } else { RunError::Refused(error) })
    }

    fn traits(&self) -> Traits {
        let patches_records = self.definition.usage == Usage::Table(Operation::Update);
        Traits { lists_records: matches!(self.definition.usage, Usage::Table(_)), patches_records, ..Traits::default() }
    }

    fn identity_of<'r>(&'r self, record: &'r RecordChange) -> [&'r str; 2] {
        self.definition.identity_of(&record.record_id)
    }

    fn inverse(&self, action: &StoredAction, record_ids: &HashSet<&str>) -> Result<Value> {
        let records = action.staged.records.iter().filter(|record| record_ids.contains(record.record_id.as_str()));
        tool::inverse(&self.definition.tables[0], records)
    }
}
