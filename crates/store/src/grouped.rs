//! The statements that each action passes through work on sets, and requests that arrive together share one.
//!
//! A request that its group leaves without an answer is tried alone. So it fails alone, and waits for a lock alone.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use countersign_domain::ids::ProposalId;
use countersign_sharing::Combiner;
use sqlx::PgConnection;

use crate::pool::{Pool, TIME_LIMIT, too_slow};

pub const MAX_SHARED_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Alone,
    Shared,
}

impl Company {
    pub fn lock_timeout(self) -> &'static str {
        if self == Self::Alone { "0" } else { "50ms" }
    }
}

/// One request's part of a statement.
pub trait Member: Sized + Send + Sync + 'static {
    type Answer: Send + 'static;

    /// An answer for each member, in order. None where the statement did nothing for it.
    fn run(
        db: &mut PgConnection,
        members: &[&Self],
        company: Company,
    ) -> impl Future<Output = sqlx::Result<Vec<Option<Self::Answer>>>> + Send;

    /// What it updates. One statement can't update a row twice.
    fn subject(&self) -> Option<ProposalId> {
        None
    }

    /// It would hold the others up, and gains little from company.
    fn is_large(&self) -> bool {
        false
    }
}

/// The error says why the database gave no answer, after which the statement may or may not have been committed.
type Shared<M> = Result<Option<<M as Member>::Answer>, String>;

pub struct Grouped<M: Member>(Combiner<(), Arc<M>, Shared<M>>);

impl<M: Member> Default for Grouped<M> {
    fn default() -> Self {
        Self(Combiner::default())
    }
}

impl<M: Member> Grouped<M> {
    pub async fn ask(&self, pool: &Pool, member: M) -> sqlx::Result<Option<M::Answer>> {
        let member = Arc::new(member);
        if !member.is_large() {
            // A group takes one connection however many ask, and is no one tenant's.
            let pool = pool.with_reserve();
            let joined = self.0.join((), member.clone(), move |members| run_together(pool.clone(), members));
            let shared = tokio::time::timeout(TIME_LIMIT, joined).await.map_err(|_| too_slow())?;
            if let Some(answer) = shared.transpose().map_err(io::Error::other)?.flatten() {
                return Ok(Some(answer));
            }
        }
        Ok(pool.run(async |db| M::run(db, &[&*member], Company::Alone).await).await?.pop().flatten())
    }
}

async fn run_together<M: Member>(pool: Pool, members: Vec<Arc<M>>) -> Vec<Shared<M>> {
    let mut subjects = HashSet::new();
    let is_in: Vec<_> = members.iter().map(|member| member.subject().is_none_or(|id| subjects.insert(id))).collect();
    let group: Vec<_> = members.iter().zip(&is_in).filter(|(_, is_in)| **is_in).map(|(member, _)| &**member).collect();
    let mut answers = match pool.run(async |db| M::run(db, &group, Company::Shared).await).await {
        Ok(answers) => answers.into_iter(),
        Err(sqlx::Error::Database(_)) => Vec::new().into_iter(),
        Err(error) => return members.iter().map(|_| Err(error.to_string())).collect(),
    };
    is_in.into_iter().map(|is_in| Ok(is_in.then(|| answers.next()).flatten().flatten())).collect()
}

/// One field of each member, as a statement's array.
pub fn column<'a, M, T>(members: &[&'a M], field: impl Fn(&'a M) -> T) -> Vec<T> {
    members.iter().map(|member| field(member)).collect()
}

/// Joins the members' JSON into one array.
pub fn json_array<M>(members: &[&M], items: impl Fn(&M) -> &str) -> String {
    format!("[{}]", members.iter().map(|member| items(member)).collect::<Vec<_>>().join(","))
}
