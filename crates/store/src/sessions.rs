//! The inbox's sessions, which the gate can't read without a browser's key.

use std::time::Duration;

use countersign_types::Result;

use crate::Store;

pub struct Session {
    pub sealed: Vec<u8>,
    /// No other caller is told so for a while.
    pub should_renew: bool,
}

impl Store {
    /// A renewal changes only a session that is still there.
    pub async fn save_session(
        &self,
        id: &[u8],
        sealed: &[u8],
        renew_in: Option<Duration>,
        lifetime: Duration,
        is_renewal: bool,
    ) -> Result<()> {
        let (renew_in, lifetime) = (renew_in.map(|time| time.as_secs_f64()), lifetime.as_secs_f64());
        let query = match is_renewal {
            true => sqlx::query_file!("queries/renew_session.sql", id, sealed, renew_in, lifetime),
            false => sqlx::query_file!("queries/save_session.sql", id, sealed, renew_in, lifetime),
        };
        self.run(async |db| query.execute(db).await).await.map(drop)
    }

    pub async fn open_session(&self, id: &[u8], time_to_renew: Duration) -> Result<Option<Session>> {
        let query = sqlx::query_file_as!(Session, "queries/open_session.sql", id, time_to_renew.as_secs_f64());
        self.run(async |db| query.fetch_optional(db).await).await
    }

    pub async fn end_session(&self, id: &[u8]) -> Result<()> {
        let query = sqlx::query_file!("queries/end_session.sql", id);
        self.run(async |db| query.execute(db).await).await.map(drop)
    }
}
