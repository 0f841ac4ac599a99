//! PgBouncer in front of the shop, when `SHOP_POOLER` asks for it.

use std::path::Path;
use std::{env, fs};

use countersign_local::{Process, free_port};
use tokio::net::TcpStream;

/// With the shop's URL through it. `stock` is the installed one as it comes; `prepared` has `max_prepared_statements`.
pub async fn start(dir: &Path, shop_url: &str) -> Option<(Process, String)> {
    let (program, statements) = match env::var("SHOP_POOLER").ok()?.as_str() {
        "stock" => ("/usr/sbin/pgbouncer".into(), ""),
        "prepared" => {
            (env::var("PGBOUNCER_PREPARED").expect("use scripts/with-servers"), "max_prepared_statements = 200")
        }
        other => panic!("SHOP_POOLER is stock or prepared, not {other}"),
    };
    let (mut url, port) = (reqwest::Url::parse(shop_url).unwrap(), free_port().unwrap());
    let user = if nix::unistd::geteuid().is_root() { "user = postgres" } else { "" };
    let (users, settings) = (dir.join("pgbouncer.users"), dir.join("pgbouncer.ini"));
    fs::write(&users, format!("{:?} {:?}\n", url.username(), url.password().unwrap())).unwrap();
    let text = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\npool_mode = transaction\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {}\n{user}\n{statements}\n",
        url.port().unwrap(),
        users.display(),
    );
    fs::write(&settings, text).unwrap();
    let mut command = Process::command(program);
    command.arg(settings);
    let mut process = Process::spawn(command, &dir.join("pgbouncer.log")).unwrap();
    process.ready("PgBouncer", || async { TcpStream::connect(("127.0.0.1", port)).await.is_ok() }).await.unwrap();
    url.set_port(Some(port)).unwrap();
    Some((process, url.into()))
}
