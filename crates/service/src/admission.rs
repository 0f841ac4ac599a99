//! Sheds overload before it is read into memory. Nothing queues here.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex};

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use countersign_domain::config::Limits;
use countersign_sharing::{Holder, Place, Places, lock};
use countersign_types::{Code, Error, Result};
use opentelemetry::metrics::Counter;

use crate::body_budget::{BodyBudget, Share};

/// One tenant may have seven eighths of the places.
const TENANT_APPETITE: usize = 7;

/// Why a request has come, which says what places it may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Work,
    /// A long poll. It never takes a place from work.
    Wait,
    /// It may have its answer at once, so it is let in as work when the waits are full.
    WorkOrWait,
    /// A runtime carries an approved write to its end. Nothing else may take these places.
    Finish,
}

/// Places of one kind, and the limit that they stand for.
#[derive(Clone)]
struct Lane {
    places: Places,
    limit: &'static str,
}

impl Lane {
    fn is(&self, other: &Self) -> bool {
        self.limit == other.limit
    }
}

pub struct Admission {
    work: Lane,
    waits: Lane,
    finishing: Lane,
    bodies: BodyBudget,
    reports: BodyBudget,
}

/// What one request holds.
struct Seat {
    lane: Lane,
    place: Place,
    body: Arc<Mutex<Share>>,
    tenant: Option<Holder>,
    /// Where it may go if its tenant has had its share of the present lane.
    fallback: Option<Lane>,
    waits: Lane,
}

tokio::task_local! {
    static SEAT: RefCell<Seat>;
}

/// The error for a request that is turned away, which it also counts.
pub fn overloaded(limit: &str) -> Error {
    static SHED: LazyLock<Counter<u64>> =
        LazyLock::new(|| opentelemetry::global::meter("countersign").u64_counter("countersign.requests.shed").build());
    SHED.add(1, &[]);
    Code::Unavailable.error(format_args!("the gate is overloaded ({limit})"))
}

pub fn tenant_share(tenant_id: &str) -> Holder {
    Holder::new(tenant_id, TENANT_APPETITE)
}

impl Admission {
    /// `largest_request` is the most bytes that this process accepts in one.
    pub fn new(limits: &Limits, largest_request: usize) -> Self {
        let lane = |count: u32, limit| Lane { places: Places::new(count as usize), limit };
        Self {
            work: lane(limits.concurrent_requests, "limits.concurrent_requests"),
            waits: lane(limits.concurrent_waits, "limits.concurrent_waits"),
            // A low limit on new work is no reason to lose the end of a write.
            finishing: lane(limits.concurrent_requests.max(Limits::default().concurrent_requests), "too many reports"),
            bodies: BodyBudget::new(largest_request),
            reports: BodyBudget::new(largest_request),
        }
    }

    /// Gives the request's place with its answer, which may take long to send.
    pub async fn run(&self, purpose: Purpose, request: Request, next: Next) -> Result<(Response, Option<Place>)> {
        let (mut lane, mut fallback) = match purpose {
            Purpose::Work => (&self.work, None),
            Purpose::Wait => (&self.waits, None),
            Purpose::WorkOrWait => (&self.waits, Some(&self.work)),
            Purpose::Finish => (&self.finishing, Some(&self.work)),
        };
        let place = loop {
            match lane.places.try_take(&[]) {
                Some(place) => break place,
                None => lane = fallback.take().ok_or_else(|| overloaded(lane.limit))?,
            }
        };
        let (request, body) = if purpose == Purpose::Finish { &self.reports } else { &self.bodies }.meter(request);
        let seat = Seat {
            lane: lane.clone(),
            place,
            body: body.clone(),
            tenant: None,
            fallback: fallback.cloned(),
            waits: self.waits.clone(),
        };
        let mut seated = pin!(SEAT.scope(seat.into(), next.run(request)));
        let response = seated.as_mut().await;
        lock(&body).check()?;
        Ok((response, seated.take_value().map(|seat| seat.into_inner().place)))
    }
}

impl Seat {
    fn move_to(&mut self, lane: Lane) -> Result<()> {
        if !self.lane.is(&lane) {
            self.place = lane.places.try_take(self.tenant.as_slice()).ok_or_else(|| overloaded(lane.limit))?;
            self.lane = lane;
        }
        Ok(())
    }
}

fn with_seat(change: impl FnOnce(&mut Seat) -> Result<()>) -> Result<()> {
    SEAT.try_with(|seat| change(&mut seat.borrow_mut())).unwrap_or(Ok(()))
}

/// Counts the current request against its tenant. Call it once.
pub fn charge_to(tenant_id: &str) -> Result<()> {
    with_seat(|seat| {
        let tenant = *seat.tenant.insert(tenant_share(tenant_id));
        lock(&seat.body).assign(tenant)?;
        if seat.place.assign(tenant) {
            return Ok(());
        }
        let had_its_share = || overloaded(&format!("this tenant's share of {}", seat.lane.limit));
        let fallback = seat.fallback.take().ok_or_else(had_its_share)?;
        seat.move_to(fallback)
    })
}

/// Gives up the current request's place among the work, for one among the waits. Call it before any long wait.
pub fn begin_waiting() -> Result<()> {
    with_seat(|seat| seat.move_to(seat.waits.clone()))
}
