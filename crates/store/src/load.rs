//! Actions by their ids.

use countersign_domain::action::{Proposal, StoredAction, not_found};
use countersign_domain::ids::{ActionId, ProposalId};
use countersign_domain::policy::read_override;
use countersign_types::{MutationPolicy, Result};
use futures::TryStreamExt;
use sqlx::PgConnection;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::grouped::{Company, Member, column};
use crate::{Store, failed, parse_action, uuids};

pub struct Asked {
    tenant_id: String,
    id: ProposalId,
}

pub struct Row {
    position: i64,
    read_at: OffsetDateTime,
    action: Option<String>,
    descendants: Option<String>,
    overrides: Vec<String>,
}

impl Member for Asked {
    type Answer = Vec<Row>;

    async fn run(db: &mut PgConnection, members: &[&Self], company: Company) -> sqlx::Result<Vec<Option<Vec<Row>>>> {
        let ids = |of_batches| {
            column(members, |asked| (matches!(asked.id, ProposalId::Batch(_)) == of_batches).then_some(asked.id.uuid()))
        };
        let tenant_ids = column(members, |asked| asked.tenant_id.as_str());
        let query = sqlx::query_file_as!(
            Row,
            "queries/load.sql",
            tenant_ids as _,
            ids(false) as _,
            ids(true) as _,
            company == Company::Alone
        );
        let mut rows = query.fetch_all(db).await?;
        let answer = |position| {
            let own: Vec<_> = rows.extract_if(.., |row| row.position == position).collect();
            (!own.is_empty() && own.iter().all(|row| row.action.is_some())).then_some(own)
        };
        Ok((1..).take(members.len()).map(answer).collect())
    }

    fn is_large(&self) -> bool {
        matches!(self.id, ProposalId::Batch(_))
    }
}

impl Store {
    /// By an action's id this is that action alone, even if it belongs to a batch.
    pub async fn load(&self, tenant_id: &str, id: ProposalId) -> Result<Proposal> {
        Ok(self.load_with_overrides(tenant_id, id).await?.0)
    }

    /// Also the policy overrides that apply to the proposal's agent now.
    pub async fn load_with_overrides(
        &self,
        tenant_id: &str,
        id: ProposalId,
    ) -> Result<(Proposal, Vec<MutationPolicy>)> {
        let asked = Asked { tenant_id: tenant_id.into(), id };
        let rows = self.groups.loads.ask(&self.pool, asked).await.map_err(failed)?.unwrap_or_default();
        let Row { read_at, overrides, .. } = rows.first().ok_or_else(not_found)?;
        let actions =
            rows.iter().filter_map(|row| Some(parse_action(row.action.as_deref()?, row.descendants.as_deref())));
        let actions = actions.collect::<Result<_>>()?;
        let overrides = overrides.iter().map(|stored| read_override(stored)).collect();
        Ok((Proposal::new(actions, *read_at).ok_or_else(not_found)?, overrides))
    }

    pub async fn reload(&self, action: &StoredAction) -> Result<StoredAction> {
        self.load_action(&action.staged.requester.tenant_id, action.id()).await
    }

    pub async fn load_action(&self, tenant_id: &str, id: ActionId) -> Result<StoredAction> {
        Ok(self.load(tenant_id, ProposalId::Action(id)).await?.into_first())
    }

    /// As many of these actions as fit in an answer, in order, and whether that left some out.
    pub(crate) async fn page(&self, ids: &[Uuid], size: usize) -> Result<(Vec<StoredAction>, bool)> {
        const PAGE_BYTES: usize = 4 << 20;
        let query = sqlx::query_file!("queries/page.sql", &ids[..size.min(ids.len())]);
        let page = self.pool.run_untidy(async |db| {
            let (mut rows, mut page, mut bytes) = (query.fetch(db), Vec::new(), 0);
            while let Some(row) = rows.try_next().await? {
                if bytes > PAGE_BYTES {
                    return Ok((page, true));
                }
                bytes += row.action.len();
                page.push(row);
            }
            Ok((page, ids.len() > size))
        });
        let (rows, has_more) = page.await.map_err(failed)?;
        let actions = rows.iter().map(|row| parse_action(&row.action, row.descendants.as_deref()));
        Ok((actions.collect::<Result<_>>()?, has_more))
    }

    /// The ids among `proposals` that have ended, and those among `offers` that have ended or may be claimed.
    pub async fn awaited(&self, proposals: &[ProposalId], offers: &[ActionId]) -> Result<Vec<Uuid>> {
        let ids = |of_batches| {
            let of_kind = proposals.iter().filter(|id| matches!(id, ProposalId::Batch(_)) == of_batches);
            of_kind.map(|id| id.uuid()).collect::<Vec<_>>()
        };
        let query = sqlx::query_file_scalar!("queries/awaited.sql", &ids(false), &ids(true), &uuids(offers));
        self.run(async |db| query.fetch_all(db).await).await
    }
}
