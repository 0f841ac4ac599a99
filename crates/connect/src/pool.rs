//! Sessions for reuse. One that isn't handed back is closed, so work that is cancelled halfway can't leave a
//! transaction open for the next caller.

use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use countersign_sharing::{Holder, Place, Places, lock};

use crate::{Address, Error, Session};

const SIZE: u32 = 16;
/// Shorter than the time after which load balancers forget a connection, and serverless hosts suspend.
const MAX_IDLE: Duration = Duration::from_secs(60);

type Idle = Mutex<Vec<(Session, Instant)>>;

pub struct Pool {
    pub address: Address,
    patience: Duration,
    room: Places,
    idle: Arc<Idle>,
}

pub struct Borrowed<'a> {
    session: Session,
    idle: &'a Idle,
    _place: Place,
}

impl Pool {
    /// Connects on first use.
    pub fn new(address: Address, patience: Duration) -> Self {
        let idle = Arc::default();
        tokio::spawn(close_idle(Arc::downgrade(&idle)));
        let room = Places::new(address.connection_limit.unwrap_or(SIZE) as usize);
        Self { patience: address.pool_timeout.unwrap_or(patience), address, room, idle }
    }

    /// The session counts against each holder's share of the pool.
    pub async fn acquire(&self, holders: &[Holder]) -> Result<Borrowed<'_>, Error> {
        let Ok(place) = tokio::time::timeout(self.patience, self.room.take(holders)).await else {
            return Err(Error::Unreachable("all the connections that this call may use are busy".into()));
        };
        let open = std::iter::from_fn(|| lock(&self.idle).pop()).find(|(session, _)| !session.is_closed());
        let session = match open {
            Some((session, _)) => session,
            None => self.address.connect().await?,
        };
        Ok(Borrowed { session, idle: &self.idle, _place: place })
    }
}

async fn close_idle(idle: Weak<Idle>) {
    while idle.upgrade().map(|idle| lock(&idle).retain(|(_, since)| since.elapsed() < MAX_IDLE)).is_some() {
        tokio::time::sleep(MAX_IDLE / 4).await;
    }
}

impl Borrowed<'_> {
    /// Only once any transaction has been committed or rolled back.
    pub fn hand_back(self) {
        lock(self.idle).push((self.session, Instant::now()));
    }
}

impl Deref for Borrowed<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}
