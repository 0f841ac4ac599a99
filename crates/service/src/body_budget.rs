//! Bounds the request bodies that a process holds at once.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use countersign_sharing::{Holder, Place, Places, lock};
use countersign_types::{Error, Result};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout_at};

use crate::overloaded;

/// A body is read before its token is checked, so one that stalls must not keep its place for long.
const BODY_TIME: Duration = Duration::from_secs(30);
/// Requests up to this size need no share of the bytes, so large ones can't crowd out decisions.
const SMALL: usize = 64 << 10;

const HEAD: usize = 5;

pub struct BodyBudget {
    bytes: Places,
    largest_request: usize,
}

/// One request's part of the bytes that are held, which it gives back when it is answered.
pub struct Share {
    bytes: Place,
    was_refused: bool,
}

impl Share {
    pub fn assign(&mut self, tenant: Holder) -> Result<()> {
        if self.bytes.assign(tenant) { Ok(()) } else { Err(too_many()) }
    }

    pub fn check(&self) -> Result<()> {
        if self.was_refused { Err(too_many()) } else { Ok(()) }
    }
}

fn too_many() -> Error {
    overloaded("too many large requests at once")
}

/// A gRPC message begins with its length, and tonic sets that much aside at once.
fn announced_length(head: &[u8]) -> Option<usize> {
    let [_, length @ ..] = *head.first_chunk::<HEAD>()?;
    Some(u32::from_be_bytes(length) as usize)
}

fn in_time(body: Body) -> impl Stream<Item = Result<axum::body::Bytes, axum::Error>> {
    let deadline = Instant::now() + BODY_TIME;
    stream::try_unfold(body.into_data_stream(), move |mut chunks| async move {
        let chunk = timeout_at(deadline, chunks.try_next()).await.map_err(axum::Error::new)??;
        Ok(chunk.map(|chunk| (chunk, chunks)))
    })
}

impl BodyBudget {
    /// It holds twice the largest request in all.
    pub fn new(largest_request: usize) -> Self {
        Self { bytes: Places::new(largest_request.saturating_mul(2)), largest_request }
    }

    /// The share grows as the request's body is read.
    pub fn meter(&self, request: Request) -> (Request, Arc<Mutex<Share>>) {
        let share = Arc::new(Mutex::new(Share { bytes: self.bytes.empty_place(), was_refused: false }));
        let (charged, largest) = (share.clone(), self.largest_request);
        let (mut head, mut received) = (Vec::new(), 0);
        let is_grpc =
            request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
        let charge = move |chunk: Result<axum::body::Bytes, axum::Error>| {
            let chunk = chunk?;
            head.extend(chunk.iter().take(HEAD - head.len()));
            // One that is too large is refused for that, by name, before anything is set aside.
            let announced = announced_length(&head).filter(|length| is_grpc && *length <= largest);
            received += chunk.len();
            let (bytes, mut share) = (announced.unwrap_or(0).max(received), lock(&charged));
            share.was_refused |= bytes > SMALL && !share.bytes.grow_to(bytes);
            if share.was_refused { Err(axum::Error::new("too many bytes are held")) } else { Ok(chunk) }
        };
        (request.map(|body| Body::from_stream(in_time(body).map(charge))), share)
    }
}
