//! The gate on a database that it was not written for, with configuration only.

use countersign_e2e::*;
use countersign_types::{FailedRecord, Status};
use serde_json::{Value, json};
use tokio::process::Command;

#[tokio::test]
#[ignore = "needs ../shared/data/chinook.sql; make runs it if that is there"]
async fn tracks_are_repriced_and_playlists_edited() {
    let dump = std::fs::read_to_string(source("../shared/data/chinook.sql")).unwrap();
    let playlists = "table = 'playlist_track'\ntenant = 'acme'\ncolumns = ['playlist_id', 'track_id']";
    let tracks = "table = 'public.track'\ntenant = 'acme'\ncolumns = ['unit_price', 'genre_id']\nlabel_column = 'name'\nreferences = { genre_id = { label_column = 'name' } }";
    // The dump begins by creating its own database.
    let setup = Setup::default().sql(dump.split_once("\\c chinook;").unwrap().1);
    let gate = setup
        .table_tool("track.update", tracks)
        .table_tool("playlist.insert", playlists)
        .table_tool("playlist.delete", playlists)
        .start()
        .await;

    let records: Value = (1..=100).map(|id| json!({"id": id, "patch": {"unit_price": 1.29}})).collect();
    let action = gate.stage("track.update", json!({"records": records})).await;
    gate.edit("UPDATE track SET unit_price = 0.49 WHERE track_id = 42").await;
    assert_eq!(
        gate.person().confirm(action.id).await.unwrap().pending_action.failed_records,
        [FailedRecord::stale("42")]
    );
    assert_eq!(gate.value("SELECT count(*) FROM track WHERE unit_price = 1.29").await, "99");
    assert_eq!(gate.value("SELECT unit_price FROM track WHERE track_id = 42").await, "0.49");

    let key = json!({"playlist_id": 2, "track_id": 1});
    for (tool, input, rows) in
        [("playlist.insert", json!({"values": key}), "1"), ("playlist.delete", json!({"id": key}), "0")]
    {
        assert_eq!(gate.run(tool, input).await.status, Status::Confirmed);
        assert_eq!(gate.value("SELECT count(*) FROM playlist_track WHERE playlist_id = 2").await, rows);
    }

    let diff = gate.stage("track.update", json!({"id": 1, "patch": {"genre_id": 2}})).await.field_diff.remove(0);
    assert_eq!((diff.before_display.unwrap(), diff.after_display.unwrap()), ("Rock".into(), "Jazz".into()));
}

#[tokio::test]
#[ignore = "needs grpcurl; make runs it if that is on PATH"]
async fn grpcurl_prepares_and_confirms_by_reflection_alone() {
    let grpcurl = which::which("grpcurl").unwrap();
    let gate = Cluster::start().await;
    let call = async |who: Who, method: &str, message: Value| {
        let mut command = Command::new(&grpcurl);
        command.args([
            "-plaintext",
            "-H",
            &format!("authorization: Bearer {}", who.token()),
            "-d",
            &message.to_string(),
        ]);
        let output = command.args([gate.gateway.url.trim_start_matches("http://"), method]).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };

    let prepare =
        json!({"toolName": "update", "inputJson": set_price(1, 20).to_string(), "writeGate": "WRITE_GATE_PER_WRITE"});
    let prepared = call(Who::agent(), "countersign.v1.PrepareService/Prepare", prepare).await;
    let outcome = call(
        Who::requester(),
        "countersign.v1.ExecutionService/Confirm",
        json!({"actionId": prepared["pendingAction"]["id"]}),
    )
    .await;
    assert_eq!((&outcome["pendingAction"]["status"], gate.writes().await), (&json!("STATUS_CONFIRMED"), vec![1]));
}
