//! What has been told of a proposal, and what is to be told next.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

/// A step wakes its row sooner. This is only in case the row outlives its proposal.
const LOOK_AGAIN: Duration = Duration::from_hours(1);

/// Its JSON goes into a message's id, so a new name would make a retry look like news.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Occasion {
    Staged,
    /// It has this many approvals, and needs more.
    Endorsed(usize),
    Expiring,
    /// It is being run.
    Approved,
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// It gets the staging, and an approval for a runtime, even when those are old news.
    Program,
    Mailbox,
    /// Its message has buttons, which must go as soon as they are of no use.
    Chat,
}

/// It is stored, so a field that is added needs a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    staged: bool,
    approvals: usize,
    expiring: bool,
    approved: bool,
    /// Slack's own ids of the channel and the message.
    pub slack_message: Option<(String, String)>,
}

/// As much of a proposal as bears on what to tell.
#[derive(Debug, Clone, Copy)]
pub struct Standing {
    pub is_pending: bool,
    pub has_ended: bool,
    /// Some call of it is, or was, approved for a runtime to run.
    pub needs_runtime: bool,
    pub approvals: usize,
    pub created_at: OffsetDateTime,
    pub expires_at: OffsetDateTime,
    pub now: OffsetDateTime,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Tell(Occasion),
    WaitUntil(OffsetDateTime),
}

impl Told {
    pub fn next(&self, standing: Standing, remind_before: Duration, audience: Audience) -> Next {
        let Standing { has_ended, approvals, created_at, expires_at, now, .. } = standing;
        let is_open = standing.is_pending && now < expires_at;
        let remind_at = expires_at - remind_before.min((expires_at - created_at).unsigned_abs() / 2);
        let will_remind = is_open && !self.expiring && !remind_before.is_zero();
        match () {
            () if !self.staged && (is_open || audience == Audience::Program) => Next::Tell(Occasion::Staged),
            () if standing.needs_runtime && !self.approved && audience == Audience::Program => {
                Next::Tell(Occasion::Approved)
            }
            () if has_ended => Next::Tell(Occasion::Ended),
            () if !standing.is_pending && !self.approved && audience == Audience::Chat => {
                Next::Tell(Occasion::Approved)
            }
            () if is_open && approvals > self.approvals => Next::Tell(Occasion::Endorsed(approvals)),
            () if will_remind && now >= remind_at => Next::Tell(Occasion::Expiring),
            () if will_remind => Next::WaitUntil(remind_at),
            () => Next::WaitUntil(now + LOOK_AGAIN),
        }
    }

    pub fn note(&mut self, occasion: Occasion) {
        match occasion {
            Occasion::Staged => self.staged = true,
            Occasion::Endorsed(count) => self.approvals = count,
            Occasion::Expiring => self.expiring = true,
            Occasion::Approved => self.approved = true,
            Occasion::Ended => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use Occasion::*;

    use super::*;

    fn at(seconds: u64) -> OffsetDateTime {
        OffsetDateTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn pending(now: u64, approvals: usize) -> Standing {
        Standing {
            is_pending: true,
            has_ended: false,
            needs_runtime: false,
            approvals,
            created_at: at(0),
            expires_at: at(100),
            now: at(now),
        }
    }

    #[test]
    fn each_occasion_is_told_once_and_a_reminder_comes_no_sooner_than_halfway() {
        let (mut told, remind_before) = (Told::default(), Duration::from_secs(300));
        for (standing, expected) in [
            (pending(0, 1), Next::Tell(Staged)),
            (pending(0, 1), Next::Tell(Endorsed(1))),
            (pending(1, 1), Next::WaitUntil(at(50))),
            (pending(50, 1), Next::Tell(Expiring)),
            (pending(60, 1), Next::WaitUntil(at(3660))),
            (Standing { is_pending: false, ..pending(65, 2) }, Next::Tell(Approved)),
            (Standing { is_pending: false, has_ended: true, ..pending(70, 2) }, Next::Tell(Ended)),
        ] {
            assert_eq!(told.next(standing, remind_before, Audience::Chat), expected);
            if let Next::Tell(occasion) = expected {
                told.note(occasion);
            }
        }
    }

    #[test]
    fn nobody_is_asked_to_decide_what_has_ended() {
        let ended = Standing { is_pending: false, has_ended: true, ..pending(1, 1) };
        let first = |audience| Told::default().next(ended, Duration::ZERO, audience);
        assert_eq!([Audience::Mailbox, Audience::Program].map(first), [Next::Tell(Ended), Next::Tell(Staged)]);
    }
}
