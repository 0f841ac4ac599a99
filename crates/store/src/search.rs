//! Finds actions by the terms that the store's triggers keep for each.

use std::cmp::Reverse;

use countersign_domain::action::StoredAction;
use countersign_domain::search::{CheckedSearch, Place};
use countersign_types::{Result, Status};
use sqlx::AssertSqlSafe;

use crate::list::page_size;
use crate::{Store, Viewer, failed, planner};

/// Counting on would take longer than a search may.
const MAX_COUNTED: u32 = 10_000;
/// Between the parts of a term's value, as in the triggers.
const SEPARATOR: &str = "\u{1f}";

#[derive(Default)]
pub struct Found {
    pub actions: Vec<StoredAction>,
    /// Where the next page begins.
    pub next: Option<Place>,
    pub total: u32,
    pub total_is_exact: bool,
}

/// The kind and the value of each term that a match has.
fn required_terms(viewer: &Viewer<'_>, search: &CheckedSearch) -> Vec<String> {
    let (asked, own) = (&search.asked, |text: Option<&str>| text.map(str::to_owned));
    let record = match (&asked.entity_type, &asked.record_id) {
        (Some(entity_type), Some(id)) => ("entity record", Some([entity_type.as_str(), id].join(SEPARATOR))),
        (None, id) => ("record", id.clone()),
        (entity_type, None) => ("entity", entity_type.clone()),
    };
    let status = asked.status.map(|status| if status.has_ended() { status.to_string() } else { "under way".into() });
    let terms = [
        record,
        ("status", status),
        ("user", asked.user_id.clone()),
        ("tool", asked.tool_name.clone()),
        ("conversation", asked.conversation_id.clone()),
        ("agent", asked.agent_id.clone()),
        ("agent", own(viewer.agent_id)),
        ("organization", own(viewer.organization_id)),
    ];
    terms.into_iter().filter_map(|(kind, value)| Some([kind.into(), value?])).flatten().collect()
}

/// Those by which an approver may see an action.
fn approver_terms(viewer: &Viewer<'_>) -> Vec<String> {
    let of_rules = viewer.approval_features.iter().map(|&feature| ["rule".into(), feature.into()]);
    let of_later_rules = viewer.ruled_calls.iter().map(|call| {
        let parts: Vec<_> = [call.agent_id, call.tool_name].into_iter().chain(call.table).collect();
        ["unruled".into(), parts.join(SEPARATOR)]
    });
    of_rules.chain(of_later_rules).flatten().collect()
}

impl Store {
    /// Few matches are fetched by their terms and sorted. Many are dense enough to be met by going back in time.
    pub async fn search(&self, viewer: &Viewer<'_>, search: &CheckedSearch) -> Result<Found> {
        let asked = &search.asked;
        let under_way_as = match (asked.status, asked.past.unwrap_or(false)) {
            (Some(Status::Pending), true) => return Ok(Found { total_is_exact: true, ..Found::default() }),
            (None, true) => Some(Status::Executing),
            (status, _) => status,
        };
        let (required, of_approver) = (required_terms(viewer, search), approver_terms(viewer));
        let matches = |after: Option<Place>, is_in_order: bool, limit: u32| {
            sqlx::query_file_as!(
                Place,
                "queries/search.sql",
                viewer.tenant_id,
                viewer.sees_no_organization(),
                &required,
                asked.label,
                Some(viewer.user_id).filter(|_| !viewer.is_auditor),
                viewer.approval_features as _,
                &of_approver,
                under_way_as.map(|status| status.to_string()),
                search.from,
                search.before,
                after.map(|place| place.at),
                after.map(|place| place.id),
                is_in_order,
                i64::from(limit) + 1,
            )
        };

        let has_terms = !required.is_empty() || asked.label.is_some() || !viewer.is_auditor;
        let begin = if has_terms { planner::begin_by_bitmap() } else { planner::begin_replanned() };
        let any = matches(None, false, MAX_COUNTED);
        let mut places =
            self.in_transaction(AssertSqlSafe(begin), async |db| any.fetch_all(db).await).await.map_err(failed)?;
        let (count, size) = (u32::try_from(places.len()).unwrap_or(u32::MAX), page_size(asked.page_size));
        if count > MAX_COUNTED {
            let in_order = matches(search.after, true, size);
            places = self.replanned(async |db| in_order.fetch_all(db).await).await.map_err(failed)?;
        }
        places.retain(|place| search.after.is_none_or(|after| *place < after));
        places.sort_unstable_by_key(|place| Reverse(*place));

        let ids: Vec<_> = places.iter().map(|place| place.id).collect();
        let (actions, has_more) = self.page(&ids, size as usize).await?;
        let last = actions.last().filter(|_| has_more);
        let next = last.and_then(|last| places.into_iter().find(|place| place.id == last.id().0));
        Ok(Found { actions, next, total: count.min(MAX_COUNTED), total_is_exact: count <= MAX_COUNTED })
    }
}
