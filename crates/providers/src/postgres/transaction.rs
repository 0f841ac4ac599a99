//! What each transaction begins with. It all ends with the transaction, so nothing stays on a pooled connection.

use std::time::Duration;

use countersign_connect::{Address, identifier, literal};
use countersign_domain::config::{Actor, SessionSettings};
use countersign_types::Result;

/// The savepoint at the start of each read-only transaction.
pub const START: &str = "start_of_read";

pub struct Preamble {
    pub settings: SessionSettings,
    /// What doesn't depend on who acts.
    common: String,
}

impl Preamble {
    pub fn new(settings: SessionSettings, address: &Address, timeout: Duration, lease: Duration) -> Self {
        // A replica that stalls mid-transaction loses its locks when it loses its lease.
        let mut common = format!(
            "SET LOCAL statement_timeout = {}; SET LOCAL idle_in_transaction_session_timeout = {};",
            timeout.as_millis(),
            lease.as_millis()
        );
        common.extend(address.settings.iter().map(|(name, value)| set(name, value)));
        if let Some(schema) = &address.schema {
            let path =
                format!("concat_ws(',', {}, nullif(current_setting('search_path'), ''))", literal(&identifier(schema)));
            common += &format!("SELECT set_config('search_path', {path}, true);");
        }
        Self { settings, common }
    }

    /// All of its queries see the same rows. Without an actor, the settings that would name one are left out.
    pub fn read(&self, actor: Option<&Actor<'_>>) -> Result<String> {
        // The planner's guess at a set of rows is often high enough to compile a query that takes a millisecond.
        let (common, acting) = (&self.common, self.act_as(actor)?);
        Ok(format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off; {common}{acting} SAVEPOINT {START}"
        ))
    }

    /// A write that meets a lock backs off and tries again, so that a few locked rows can't take every connection.
    ///
    /// It is still the URL's role, which alone has rights on the receipts.
    pub fn write(&self, lock_timeout: Duration) -> String {
        let (common, patience) = (&self.common, lock_timeout.as_millis());
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {patience}; SET LOCAL jit = off; {common}"
        )
    }

    pub fn act_as(&self, actor: Option<&Actor<'_>>) -> Result<String> {
        Ok(self.settings.values(actor)?.iter().map(|(name, value)| set(name, value)).collect())
    }

    pub fn resume_own_role(&self) -> &'static str {
        if self.settings.has("role") { "SET LOCAL role TO DEFAULT" } else { "" }
    }
}

fn set(name: &str, value: &str) -> String {
    format!("SELECT set_config({}, {}, true);", literal(name), literal(value))
}
