//! Finding approved runtime actions, for a process that didn't stage them.

use countersign_domain::action::{StoredAction, not_found};
use countersign_domain::caller::{Agent, Bearer, Caller, Features, Requester, Worker};
use countersign_domain::ids::ActionId;
use countersign_domain::intake::check_id;
use countersign_events::Topic;
use countersign_store::Store;
use countersign_types::{Code, Result};
use uuid::Uuid;

use crate::Execution;
use crate::wait::deadline;

const MAX_NAMED: usize = 200;

/// For one approved action of its agent, a worker is that action's requester, with no features.
pub async fn acting_on(store: &Store, bearer: Bearer, id: ActionId) -> Result<Caller> {
    match bearer {
        Bearer::Caller(caller) => Ok(caller),
        Bearer::Worker(worker) => {
            let requester = store.requester_for(&worker, id).await?.ok_or_else(not_found)?;
            Ok(Caller::Agent(Agent { requester, features: Features::default() }))
        }
    }
}

impl Execution {
    pub async fn wait_for_claimable(
        &self,
        bearer: Bearer,
        tool_names: &[String],
        except: &[Uuid],
        wait_seconds: Option<u32>,
    ) -> Result<Vec<StoredAction>> {
        let (scope, user_id) = match bearer {
            Bearer::Worker(worker) => (worker, None),
            Bearer::Caller(caller) => {
                let Requester { tenant_id, organization_id, user_id, agent_id } = caller.agent()?.requester;
                (Worker { agent_id, tenant_id: Some(tenant_id), organization_id }, Some(user_id))
            }
        };
        if tool_names.len().max(except.len()) > MAX_NAMED {
            return Err(Code::InvalidRequest.error(format_args!("name at most {MAX_NAMED} tools, and as many actions")));
        }
        tool_names.iter().try_for_each(|name| check_id("a tool's name", name))?;

        let deadline = deadline(wait_seconds);
        let topic = Topic::Claimable { agent_id: scope.agent_id.clone(), tenant_id: scope.tenant_id.clone() };
        let mut watch = self.gate.bus.waiters.watch(topic);
        loop {
            let found = self.gate.store.claimable(&scope, user_id.as_deref(), tool_names, except).await?;
            if !found.is_empty() || !self.is_woken(&mut watch, deadline).await? {
                return Ok(found);
            }
        }
    }
}
