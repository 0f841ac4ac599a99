use std::io::BufRead;

use axum::body::Bytes;
use countersign_client::Client;
use rmcp::ServiceExt;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio_util::io::StreamReader;

use super::{McpServer, verbatim};

/// Serves one client until it closes standard input.
pub async fn serve_stdio(agent: Client, wait_seconds: u32) -> anyhow::Result<()> {
    let (names, stopping) = Default::default();
    let server =
        McpServer { prepare: agent.clone(), execution: agent, names, wait_seconds, opens_links: false, stopping };
    // A client may start this before the gate is up. Every call is checked again anyway.
    server.require_agent().await.or_else(|error| if error.code.is_transient() { Ok(()) } else { Err(error) })?;

    let (sender, mut lines) = tokio::sync::mpsc::channel(1);
    let input_closed = server.stopping.clone().drop_guard();
    // On a thread of its own: Tokio's standard input would keep the process alive until the next line.
    std::thread::spawn(move || {
        let _input_closed = input_closed;
        let wrapped = |line: Vec<u8>| Bytes::from([&verbatim::wrap(&line), &b"\n"[..]].concat());
        std::io::stdin().lock().split(b'\n').try_for_each(|line| sender.blocking_send(line.map(wrapped)))
    });
    let input = StreamReader::new(futures::stream::poll_fn(move |context| lines.poll_recv(context)));
    // The gate has the limits, and names them when it refuses.
    let transport = AsyncRwTransport::new_server(input, tokio::io::stdout()).with_max_line_length(usize::MAX);
    server.serve(transport).await?.waiting().await?;
    Ok(())
}
