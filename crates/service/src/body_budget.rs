//! Bounds the request bodies that a process holds at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::Response;
use countersign_types::Result;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout_at};

use crate::overloaded;

/// A body is read before its token is checked, so one that stalls must not keep its place for long.
const BODY_TIME: Duration = Duration::from_secs(30);
/// Requests up to this size need no share of the bytes, so large ones can't crowd out decisions.
const SMALL: usize = 64 << 10;

const HEAD: usize = 5;

pub struct BodyBudget {
    bytes_held: Arc<AtomicUsize>,
    largest_request: usize,
}

/// One request's part of the bytes that are held, which it gives back when it is answered.
struct Share {
    of: Arc<AtomicUsize>,
    bytes: AtomicUsize,
    was_refused: AtomicBool,
}

impl Share {
    /// Whether there is room for the share to be this large.
    fn grow_to(&self, bytes: usize, room: usize) -> bool {
        let more = bytes.saturating_sub(self.bytes.load(Ordering::Relaxed));
        if bytes <= SMALL {
            return true;
        }
        let fits = self
            .of
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |held| Some(held + more).filter(|held| *held <= room))
            .is_ok();
        if fits {
            self.bytes.fetch_add(more, Ordering::Relaxed);
        } else {
            self.was_refused.store(true, Ordering::Relaxed);
        }
        fits
    }
}

/// A gRPC message begins with its length, and tonic sets that much aside at once.
fn announced_length(head: &[u8]) -> Option<usize> {
    let [_, length @ ..] = *head.first_chunk::<HEAD>()?;
    Some(u32::from_be_bytes(length) as usize)
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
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
        Self { bytes_held: Arc::default(), largest_request }
    }

    pub async fn run(&self, request: Request, next: Next) -> Result<Response> {
        let share = Arc::new(Share { of: self.bytes_held.clone(), bytes: 0.into(), was_refused: false.into() });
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
            let fits = charged.grow_to(announced.unwrap_or(0).max(received), largest.saturating_mul(2));
            if fits { Ok(chunk) } else { Err(axum::Error::new("too many bytes are held")) }
        };
        let response = next.run(request.map(|body| Body::from_stream(in_time(body).map(charge)))).await;
        if share.was_refused.load(Ordering::Relaxed) {
            return Err(overloaded("too many large requests at once"));
        }
        Ok(response)
    }
}
