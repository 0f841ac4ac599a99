//! A search as its caller wrote it, checked.

use countersign_types::{Code, Error, Result, Search};
use time::format_description::well_known::Rfc3339;
use time::{Duration, OffsetDateTime};
use uuid::Uuid;

use crate::intake::check_id;

/// An action's place in the results, which run from the greatest to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub at: OffsetDateTime,
    pub id: Uuid,
}

impl Place {
    pub fn token(self) -> String {
        format!("{}_{}", self.at.unix_timestamp_nanos() / 1000, self.id)
    }

    fn of_token(token: &str) -> Option<Self> {
        let (micros, id) = token.split_once('_')?;
        let at = OffsetDateTime::from_unix_timestamp_nanos(i128::from(micros.parse::<u64>().ok()?) * 1000).ok()?;
        Some(Self { at, id: id.parse().ok()? })
    }
}

pub struct CheckedSearch {
    pub asked: Search,
    pub from: Option<OffsetDateTime>,
    pub before: Option<OffsetDateTime>,
    /// The last action of the previous page.
    pub after: Option<Place>,
}

impl CheckedSearch {
    pub fn new(asked: Search) -> Result<Self> {
        check_filters([
            ("recordId", &asked.record_id),
            ("entityType", &asked.entity_type),
            ("userId", &asked.user_id),
            ("agentId", &asked.agent_id),
            ("toolName", &asked.tool_name),
            ("conversationId", &asked.conversation_id),
            ("label", &asked.label),
        ])?;
        let after = asked.page_token.as_deref().map(|token| Place::of_token(token).ok_or_else(bad_page_token));
        Ok(Self {
            from: asked.from.as_deref().map(|text| moment("from", text, Duration::ZERO)).transpose()?,
            before: asked.to.as_deref().map(|text| moment("to", text, Duration::DAY)).transpose()?,
            after: after.transpose()?,
            asked,
        })
    }
}

pub fn check_filters<'a>(filters: impl IntoIterator<Item = (&'a str, &'a Option<String>)>) -> Result<()> {
    filters.into_iter().try_for_each(|(name, value)| value.as_deref().map_or(Ok(()), |value| check_id(name, value)))
}

pub fn bad_page_token() -> Error {
    Code::InvalidRequest.error("the page token is not one that the gate gave out")
}

/// A date stands for its midnight in UTC, plus `into_day`.
fn moment(name: &str, text: &str, into_day: Duration) -> Result<OffsetDateTime> {
    // An offset's plus sign that was typed into a URL arrives as a space.
    let time = OffsetDateTime::parse(&text.trim().replace(' ', "+"), &Rfc3339);
    let date = || OffsetDateTime::parse(&format!("{}T00:00:00Z", text.trim()), &Rfc3339);
    let parsed = time.or_else(|_| date().map(|midnight| midnight.saturating_add(into_day)));
    parsed.ok().and_then(|at| at.checked_to_offset(time::UtcOffset::UTC)).ok_or_else(|| {
        Code::InvalidRequest
            .error(format_args!("{name} must be a date such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z"))
    })
}
