//! Reaches Postgres as libpq would, also through a transaction pooler.
//!
//! Users' databases are reached with tokio-postgres, because sqlx forces its own time zone and date style on each
//! session, and a user's defaults and triggers would run under those. The gate's own store stays on sqlx.

mod address;
mod error;
mod keywords;
mod passfile;
mod pool;
mod pooler;
mod session;
mod store;
mod tls;

pub use address::Address;
pub use error::{Error, UrlError};
pub use pool::{Borrowed, Pool};
pub use session::{IS_DIRECT, Params, Row, Session, identifier, literal};
pub use tokio_postgres::types::FromSqlOwned;
