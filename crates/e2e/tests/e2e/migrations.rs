use countersign_e2e::*;
use tokio::process::Command;

#[tokio::test]
async fn migrating_at_once_and_again_leaves_one_set_of_tables_in_an_applications_database() {
    let gate = Cluster::start().await;
    // A role's namesake schema comes first in its search path, and the receipts' schema has this role's name.
    gate.edit("CREATE ROLE countersign LOGIN SUPERUSER PASSWORD 'secret'; DROP SCHEMA countersign CASCADE; CREATE TABLE _sqlx_migrations (own text)").await;
    let url = format!("postgres://countersign:secret@{}", gate.shop_url.split_once('@').unwrap().1);
    let migrate = async || {
        let mut command = Command::new(built("countersign"));
        command.arg("migrate").current_dir(gate.dir.path()).env("COUNTERSIGN_DATABASE_URL", &url).env("SHOP_URL", &url);
        crate::cli::printed(command.output().await.unwrap())
    };
    futures::future::join_all((0..4).map(|_| migrate())).await;
    migrate().await;
    let schemas =
        "SELECT string_agg(relnamespace::regnamespace::text, ' ') FROM pg_class WHERE relname = 'ai_pending_actions'";
    assert_eq!(gate.value(schemas).await, "public");
}

#[tokio::test]
async fn readiness_follows_postgres() {
    let mut gate = Cluster::start().await;
    gate.postgres.process.stop().await;
    for node in gate.nodes() {
        eventually("it is not ready", || async { !is_ready(&node.url).await }).await;
    }
    assert!(crate::cli::complaint(gate.cli("", &["health"]).await).contains("not ready"));
    gate.restart_postgres().await;
    for node in gate.nodes() {
        eventually("it is ready again", || is_ready(&node.url)).await;
    }
    assert!(gate.cli("", &["health"]).await.status.success());
}
