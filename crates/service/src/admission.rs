//! Sheds overload before it is read into memory. Nothing queues here.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use countersign_domain::config::Limits;
use countersign_types::{Code, Error, Result};
use futures::StreamExt;
use opentelemetry::metrics::Counter;
use tokio::sync::Semaphore;

pub struct Admission {
    requests: Semaphore,
    waits: Semaphore,
    bytes_held: Arc<AtomicUsize>,
    max_bytes_held: usize,
}

/// One request's part of the bytes that are held, which it gives back when it is answered.
struct Share {
    of: Arc<AtomicUsize>,
    bytes: AtomicUsize,
    was_refused: AtomicBool,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.of.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

/// The error for a request that is turned away, which it also counts.
pub fn overloaded(limit: &str) -> Error {
    static SHED: LazyLock<Counter<u64>> =
        LazyLock::new(|| opentelemetry::global::meter("countersign").u64_counter("countersign.requests.shed").build());
    SHED.add(1, &[]);
    Code::Unavailable.error(format_args!("the gate is overloaded ({limit})"))
}

impl Admission {
    /// `largest_request` is the most bytes that this process accepts in one.
    pub fn new(limits: &Limits, largest_request: usize) -> Self {
        Self {
            requests: Semaphore::new(limits.concurrent_requests as usize),
            waits: Semaphore::new(limits.concurrent_waits as usize),
            bytes_held: Arc::default(),
            max_bytes_held: largest_request.saturating_mul(2),
        }
    }

    pub async fn run(&self, is_wait: bool, request: Request, next: Next) -> Result<Response> {
        let _place = match is_wait {
            true => self.waits.try_acquire().map_err(|_| overloaded("limits.concurrent_waits"))?,
            false => self.requests.try_acquire().map_err(|_| overloaded("limits.concurrent_requests"))?,
        };
        let share = Arc::new(Share { of: self.bytes_held.clone(), bytes: 0.into(), was_refused: false.into() });
        let (charged, max_bytes_held) = (share.clone(), self.max_bytes_held);
        let charge = move |chunk: Result<axum::body::Bytes, axum::Error>| {
            let size = chunk.as_ref().map_or(0, |chunk| chunk.len());
            charged.bytes.fetch_add(size, Ordering::Relaxed);
            if charged.of.fetch_add(size, Ordering::Relaxed) + size > max_bytes_held {
                charged.was_refused.store(true, Ordering::Relaxed);
                return Err(axum::Error::new("too many bytes are held"));
            }
            chunk
        };
        let response = next.run(request.map(|body| Body::from_stream(body.into_data_stream().map(charge)))).await;
        if share.was_refused.load(Ordering::Relaxed) {
            return Err(overloaded("too many large requests at once"));
        }
        Ok(response)
    }
}
