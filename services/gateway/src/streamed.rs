//! An answer that streams is still at work, so it keeps its request's place.

use std::time::Duration;

use axum::body::Body;
use futures::{StreamExt, stream};
use tokio::sync::mpsc;

/// A reader that stalls for longer than `patience` loses the place, and what the answer holds in memory.
pub fn holding(place: impl Send + 'static, patience: Duration, body: Body) -> Body {
    let (sender, receiver) = mpsc::channel(1);
    // In a task of its own, since nothing polls the body of a reader that stalls.
    tokio::spawn(async move {
        let (_place, mut chunks) = (place, body.into_data_stream());
        loop {
            let chunk = tokio::select! {
                chunk = chunks.next() => chunk,
                () = sender.closed() => return,
            };
            let is_last = !matches!(chunk, Some(Ok(_)));
            if sender.send_timeout(chunk.transpose(), patience).await.is_err() || is_last {
                return;
            }
        }
    });
    Body::from_stream(stream::try_unfold(receiver, async |mut receiver| {
        let chunk = receiver.recv().await.ok_or_else(|| axum::Error::new("the reader stalled"))??;
        Ok::<_, axum::Error>(chunk.map(|chunk| (chunk, receiver)))
    }))
}

#[cfg(test)]
mod tests {
    use axum::body::to_bytes;
    use tokio::sync::oneshot;

    use super::*;

    fn three_chunks() -> Body {
        Body::from_stream(stream::iter(["a", "b", "c"]).map(anyhow::Ok))
    }

    #[tokio::test]
    async fn a_reader_that_stalls_loses_the_place_and_gets_an_error_instead_of_a_short_answer() {
        assert_eq!(to_bytes(holding((), Duration::from_secs(60), three_chunks()), 10).await.unwrap(), "abc");
        let (place, given_back) = oneshot::channel::<()>();
        let unread = holding(place, Duration::from_millis(1), three_chunks());
        given_back.await.unwrap_err();
        assert!(to_bytes(unread, 10).await.is_err());
    }
}
