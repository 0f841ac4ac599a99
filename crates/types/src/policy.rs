use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use time::OffsetDateTime;
use utoipa::ToSchema;

/// How much harm a tool can do. Only the gate's configuration sets it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Tier {
    Read,
    Write,
    Danger,
}

/// What an agent may ask for. Ordered strictest first, so `min` gives the policy that wins.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum MutationPolicy {
    #[default]
    ReadOnly,
    DestructiveConfirmRequired,
    ConfirmRequired,
}

/// How a person reviews a runtime's writes. There is no default on purpose.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum WriteGate {
    /// Each call is approved by name.
    PerWrite,
    /// The calls form a plan, which is approved whole.
    PlanReviewed,
}

/// An agent's policy as it applies to the caller's tenant and organization.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentPolicy {
    pub agent_id: String,
    /// What the configuration declares.
    pub code_declared: MutationPolicy,
    /// The override of the caller's own scope: their organization, or else the whole tenant.
    #[serde(rename = "override")]
    pub own_override: Option<PolicyOverride>,
    /// The strictest of the configuration, the tenant's override and the organization's.
    pub effective: MutationPolicy,
    /// Counts the changes to the override of the caller's own scope.
    #[serde(default)]
    pub revision: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyOverride {
    pub organization_id: Option<String>,
    pub mutation_policy: MutationPolicy,
    pub notes: Option<String>,
    pub updated_by_user_id: String,
    #[serde(with = "time::serde::rfc3339")]
    pub updated_at: OffsetDateTime,
}

/// One entry in the history of an agent's overrides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PolicyChange {
    #[serde(with = "time::serde::rfc3339")]
    pub at: OffsetDateTime,
    pub user_id: String,
    /// None for the whole tenant.
    pub organization_id: Option<String>,
    /// None when the override was removed.
    pub mutation_policy: Option<MutationPolicy>,
    pub notes: Option<String>,
}

impl PolicyChange {
    pub fn new(at: OffsetDateTime, user_id: String) -> Self {
        Self { at, user_id, organization_id: None, mutation_policy: None, notes: None }
    }
}
