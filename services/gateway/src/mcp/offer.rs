//! Offers the approval link by URL elicitation. The client's answer is never read: an `accept` is no approval.

use std::time::Duration;

use countersign_types::{Action, Status};
use rmcp::model::{ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, ProtocolVersion};

use super::{Context, MAX_WAIT_SECONDS, McpServer};

impl McpServer {
    /// From the 2026-07-28 revision on, a server can't send requests. The offer is then this result, and the client calls again.
    pub(super) fn offer_link(&self, action: &Action, context: &Context) -> Option<InputRequiredResult> {
        let declared = context.client_capabilities().and_then(|capabilities| capabilities.elicitation?.url);
        if action.status != Status::Pending || !(self.opens_links || declared.is_some()) {
            return None;
        }
        // The label is left out: it quotes data, and a client shows this as the gate's own words.
        let offer = ElicitRequestParams::UrlElicitationParams {
            meta: None,
            message: format!("{} needs your approval. Open the link to see what will change.", action.tool_name),
            url: action.approval_url.clone(),
            elicitation_id: action.id.into(),
        };
        if context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
        {
            let requests = [("approval".into(), InputRequest::Elicitation(ElicitRequest::new(offer)))];
            return Some(InputRequiredResult::new(Some(requests.into()), Some(action.id.into())));
        }
        let (peer, patience) = (context.peer.clone(), Duration::from_secs(MAX_WAIT_SECONDS.into()));
        tokio::spawn(async move { tokio::time::timeout(patience, peer.create_elicitation(offer)).await });
        None
    }
}
