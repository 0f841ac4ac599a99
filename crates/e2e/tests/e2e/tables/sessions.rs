//! The settings of a user's database.

use super::*;

#[tokio::test]
async fn defaults_and_triggers_run_under_the_databases_settings() {
    let sql = "
        ALTER DATABASE shop SET timezone = 'Asia/Tokyo'; ALTER DATABASE shop SET datestyle = 'SQL, DMY';
        ALTER DATABASE shop SET intervalstyle = 'sql_standard'; ALTER DATABASE shop SET extra_float_digits = -3;
        ALTER DATABASE shop SET standard_conforming_strings = off; ALTER DATABASE shop SET quote_all_identifiers = on;
        CREATE TABLE log (id serial PRIMARY KEY, made timestamp DEFAULT now(), exactly timestamptz DEFAULT now(),
                          day date, local timestamp, at timestamptz, span interval, ratio float8, seen text);
        CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.seen = concat_ws(' ', NEW.day, NEW.at, NEW.span, NEW.ratio); RETURN NEW;
        END $$;
        CREATE TRIGGER see BEFORE INSERT OR UPDATE ON log FOR EACH ROW EXECUTE FUNCTION see();";
    let gate = crud(Setup::default().sql(sql), "log", &on("log", "exactly day local at span ratio")).start().await;
    let mut values = json!({
        "day": "2026-02-01", "local": "2026-01-01T10:00:00+02:00", "at": "2026-01-01T10:00:00", "span": "P-1DT2H", "ratio": 0.1234567890123456,
    });
    let action = gate.run("log.insert", json!({"values": values})).await;
    for (name, shown) in
        [("local", "2026-01-01T17:00:00"), ("at", "2026-01-01T10:00:00+00:00"), ("span", "-1 days +02:00:00")]
    {
        values[name] = shown.into();
    }
    assert_eq!((action.status, afters(&action)), (Status::Confirmed, values));
    assert_eq!(gate.value("SELECT made = exactly AT TIME ZONE 'Asia/Tokyo' FROM log").await, "true");
    assert_eq!(
        gate.value("SELECT seen FROM log").await,
        "01/02/2026 01/01/2026 19:00:00 JST +0-0 -1 +2:00:00 0.123456789012"
    );

    let patch = |day: &str| json!({"id": 1, "patch": {"day": day}});
    refusal(&gate, "log.update", patch("2026-03-01T23:30:00-05:00"), Code::InvalidInput).await;
    // A version doesn't depend on the settings.
    let staged = gate.stage("log.update", patch("2026-03-01")).await;
    gate.edit("ALTER DATABASE shop RESET ALL; ALTER DATABASE shop SET quote_all_identifiers = on").await;
    gate.stored("SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE datname = 'shop' AND application_name <> 'by hand'").await;
    eventually("it is written", || async { gate.person().confirm(staged.id).await.is_ok() }).await;
    assert_eq!(gate.value("SELECT day FROM log").await, "2026-03-01");
}
