//! An outbox row as a NATS message that fits.

use countersign_domain::intake::json_size;
use countersign_store::{OutboxEvent, Payload};
use countersign_types::ActionEvent;
use serde_json::{Map, Value, json};

pub fn subject(event: &OutboxEvent) -> String {
    match &event.payload {
        Payload::Action(action) => action.subject(),
        Payload::Domain { event, .. } => event.subject.clone(),
    }
}

pub fn body(event: OutboxEvent, max_bytes: usize) -> String {
    match event.payload {
        Payload::Action(action) => json!(fit_action(*action, max_bytes)).to_string(),
        Payload::Domain { event: domain, action_id, tenant_id, organization_id } => {
            let mut payload = fit_domain(domain.payload, max_bytes);
            // The gate's fields come last, so a provider can't speak for another tenant.
            payload.insert("eventId".into(), json!(event.event_id));
            payload.insert("pendingActionId".into(), json!(action_id));
            payload.insert("tenantId".into(), json!(tenant_id));
            payload.insert("organizationId".into(), json!(organization_id));
            Value::Object(payload).to_string()
        }
    }
}

/// Halves the largest of the fields that can grow until the event fits.
fn fit_action(mut event: ActionEvent, max_bytes: usize) -> ActionEvent {
    while json_size(&event) > max_bytes {
        let failed_size = json_size(&event.failed_records);
        let field = match &mut event.execution_result {
            Some(result) if !result.output.is_null() && json_size(&result.output) > failed_size => {
                (result.output, result.truncated) = (Value::Null, true);
                "executionResult.output"
            }
            Some(result) if !result.record_ids.is_empty() && json_size(&result.record_ids) > failed_size => {
                result.record_ids.truncate(result.record_ids.len() / 2);
                (result.record_id, result.truncated) = (None, true);
                "executionResult.recordIds"
            }
            _ if !event.failed_records.is_empty() => {
                event.failed_records.truncate(event.failed_records.len() / 2);
                "failedRecords"
            }
            _ if !event.metadata.is_empty() => {
                event.metadata.clear();
                "metadata"
            }
            _ => break,
        };
        if !event.truncated_fields.iter().any(|cut| cut == field) {
            event.truncated_fields.push(field.into());
        }
    }
    event
}

/// Keeps fields in their order for as long as there is room.
fn fit_domain(mut payload: Map<String, Value>, max_bytes: usize) -> Map<String, Value> {
    if json_size(&payload) <= max_bytes {
        return payload;
    }
    let (mut room, mut cut) = (max_bytes / 2, Vec::new());
    payload.retain(|name, value| {
        let left = room.checked_sub(json_size(&(name, value)));
        room = left.unwrap_or(room);
        if left.is_none() && cut.len() < 20 {
            cut.push(format!("{name:.100}"));
        }
        left.is_some()
    });
    payload.insert("truncatedFields".into(), cut.into());
    payload
}
