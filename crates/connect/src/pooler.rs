//! Whether a client that names its statements, as sqlx does, can work through whatever answers at an address.

use crate::{Address, Error, Params, Session};

impl Address {
    /// False for a pooler that moves a client between connections, and doesn't take its prepared statements along.
    pub async fn keeps_prepared_statements(&self) -> Result<bool, Error> {
        let first = self.connect().await?;
        if first.is_direct() {
            return Ok(true);
        }
        first.run("BEGIN").await?;
        // A pooler that tracks statements gives them names of its own. The driver's are s0, s1 and so on.
        let sql = "SELECT name !~ '^s[0-9]+$' FROM pg_prepared_statements WHERE statement = current_query()";
        let is_tracked = first.client.query(sql, &[]).await?.iter().any(|row| row.try_get(0).unwrap_or(false));
        let own = backend(&first).await?;
        first.run("ROLLBACK").await?;
        if is_tracked {
            return Ok(true);
        }
        // While the second client holds a connection, the two can't both stay where they were unless each has its own.
        let second = self.connect().await?;
        second.run("BEGIN").await?;
        let is_own = backend(&second).await? != own && backend(&first).await? == own;
        second.run("ROLLBACK").await.map(|()| is_own)
    }
}

async fn backend(session: &Session) -> Result<i32, Error> {
    session.row("SELECT pg_backend_pid()", &Params::default()).await?.get(0)
}
