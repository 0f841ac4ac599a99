//! The subjects of the events that go to the domain stream.

use std::collections::BTreeSet;

use crate::config::{Config, Provider};

/// Says that a runtime may claim an action.
pub const APPROVED: &str = "countersign.action.approved";

/// Those that are known before any write.
pub fn foreseen_subjects(config: &Config) -> BTreeSet<String> {
    let grants = config.tools.values().filter(|tool| tool.writes()).flat_map(|tool| tool.grants());
    let entities = grants.filter_map(|grant| grant.entity.as_ref());
    let of_tables = entities.flat_map(|entity| ["created", "updated", "deleted"].map(|how| format!("{entity}.{how}")));
    let of_modules = config.providers.values().flat_map(|provider| match provider {
        Provider::Grpc { event_subjects, .. } => event_subjects.clone(),
        _ => Vec::new(),
    });
    of_tables.chain(of_modules).chain([APPROVED.into()]).collect()
}

/// Says what is wrong with a subject, if anything.
pub fn check_domain_subject(subject: &str) -> Result<(), &'static str> {
    let is_token =
        |token: &str| !token.is_empty() && token.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if subject.len() > 200 || !subject.split('.').all(is_token) {
        return Err("must be at most 200 letters, digits, _ and -, in parts joined by dots");
    }
    if ["ai.action.", "countersign.", "_INBOX."].iter().any(|prefix| format!("{subject}.").starts_with(prefix)) {
        return Err("can't begin with ai.action, countersign or _INBOX, which are reserved");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_and_malformed_subjects_are_refused() {
        for subject in
            ["ai.action.confirmed", "ai.action", "countersign.x", "$JS.API.X", "a.*", "a b", "a\r\nPUB", "a..b", ""]
        {
            assert!(check_domain_subject(subject).is_err(), "{subject:?}");
        }
        assert!(check_domain_subject("ai.actions.done").is_ok());
    }
}
