use std::convert::Infallible;
use std::time::Duration;

use countersign_types::{Action, Result};
use rmcp::model::{CallToolResult, ProgressNotificationParam};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Context, McpServer, results};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

impl McpServer {
    pub(super) async fn wait_for(
        &self,
        action_id: Uuid,
        deadline: Instant,
        context: &Context,
    ) -> Result<CallToolResult> {
        let now = self.execution.wait_at_most(action_id, Duration::ZERO).await?;
        Ok(self.wait_on(now.pending_action, now.model_message, deadline, context).await)
    }

    /// Whatever cuts the wait short, the action stands, and the model is told how to pick it up.
    pub(super) async fn wait_on(
        &self,
        mut action: Action,
        mut said: String,
        deadline: Instant,
        context: &Context,
    ) -> CallToolResult {
        let waiting = format!("Waiting for a decision at {}", action.approval_url);
        let follow = async {
            while !action.status.has_ended() {
                match self.execution.wait_at_most(action.id, Duration::from_secs(25)).await {
                    Ok(outcome) => (said, action) = (outcome.model_message, outcome.pending_action),
                    Err(error) if error.code.is_transient() => tokio::time::sleep(Duration::from_millis(500)).await,
                    Err(_) => return,
                }
            }
        };
        tokio::select! {
            biased;
            () = follow => {}
            never = report_progress(&waiting, context) => match never {},
            () = tokio::time::sleep_until(deadline) => {}
            () = context.ct.cancelled() => {}
            () = self.stopping.cancelled() => {}
        }
        results::action(&action, &said)
    }
}

async fn report_progress(message: &str, context: &Context) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let mut waited = Duration::ZERO;
    loop {
        let progress = ProgressNotificationParam::new(token.clone(), waited.as_secs_f64()).with_message(message);
        _ = context.peer.notify_progress(progress).await;
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        waited += PROGRESS_INTERVAL;
    }
}
