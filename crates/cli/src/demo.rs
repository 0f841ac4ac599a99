//! A guided tour on the sample shop. Everything in it is a real call to real services.

use std::pin::pin;
use std::time::Duration;

use anstream::println;
use anyhow::{Context, Result, bail, ensure};
use countersign_client::Client;
use countersign_service::stop_signal;
use countersign_types::{Action, ActionEvent, BatchCall, BatchRequest, Code, PrepareRequest, WriteGate};
use futures::{StreamExt, future};
use serde_json::{Value, json};
use sqlx::PgPool;

use crate::client::{ask, has_terminal};
use crate::dev::{Identity, Stack};
use crate::operate::events::follow;
use crate::render;
use crate::render::style::{BOLD, DIM};

const MERGE: &str = "\
UPDATE orders SET customer_id = 1 WHERE customer_id = 2;
UPDATE customers SET points = points + (SELECT points FROM customers WHERE id = 2) WHERE id = 1;
DELETE FROM customers WHERE id = 2;";
const UPDATE: &str = "catalog.update_products";

struct Tour {
    agent: Client,
    person: Client,
    shop: PgPool,
    nats: Option<async_nats::Client>,
}

pub async fn run() -> Result<()> {
    let stopping = stop_signal()?;
    let dir = tempfile::Builder::new().prefix("countersign-demo-").tempdir()?;
    println!("{DIM}Starting Postgres, NATS and the gate's services…{DIM:#}");
    let mut stack = Stack::start(dir.path(), None, 0).await?;
    let result = stopping.run_until_cancelled(show(&mut stack)).await;
    stack.stop().await;
    result.unwrap_or(Ok(()))
}

async fn show(stack: &mut Stack) -> Result<()> {
    let (you, endpoints) = (Identity::owner("acme"), &stack.endpoints);
    let assistant = Identity { agent: Some("catalog.assistant".into()), ..you.clone() };
    let person = Client::new(&endpoints.grpc_url, &stack.dir.token(&you)?)?;
    let tour = Tour {
        agent: person.with_token(&stack.dir.token(&assistant)?)?,
        person,
        shop: PgPool::connect(&endpoints.database_url).await?,
        nats: future::OptionFuture::from(endpoints.nats_url.as_ref().map(async_nats::connect)).await.transpose()?,
    };
    tour.merge().await?;
    tour.double_confirm().await?;
    tour.stale_record().await?;
    if !has_terminal() {
        return Ok(());
    }

    heading("4. Now try the inbox");
    tour.fill_inbox().await?;
    println!(
        "A few actions are waiting. This link signs you in, once:\n\n  {}\n",
        stack.dir.link(&endpoints.http_url, &you)?
    );
    println!("{DIM}Ctrl-C stops the demo and removes its data.{DIM:#}");
    stack.supervise().await
}

fn heading(text: &str) {
    println!("\n{BOLD}━━ {text} ━━{BOLD:#}\n");
}

impl Tour {
    async fn merge(&self) -> Result<()> {
        heading("1. An agent writes SQL, and you see the rows that it would change");
        let action =
            self.stage("db.change", json!({"sql": MERGE, "reason": "These two customers are one business."})).await?;
        println!("{}\n", render::action(&action));
        let is_approved = if has_terminal() {
            // On a thread of its own, so that Ctrl-C still ends the demo while it waits for a line.
            let (answer, answered) = tokio::sync::oneshot::channel();
            std::thread::spawn(|| answer.send(ask("Confirm?")));
            answered.await??
        } else {
            println!("There is no terminal, so the demo plays the person and confirms.");
            true
        };
        let outcome = if is_approved {
            self.person.confirm(action.id).await?
        } else {
            self.person.cancel(action.id, None).await?
        };
        println!("{}", render::outcome(&outcome.pending_action));
        let customers = "SELECT string_agg(format('%s has %s points', name, points), ', ' ORDER BY id) FROM customers WHERE tenant_id = 'acme'";
        println!("The rows in Postgres: {}", sqlx::query_scalar::<_, String>(customers).fetch_one(&self.shop).await?);
        match self.event_of(&action).await? {
            Some(event) => println!("A subscriber got {}: {}", event.subject(), render::json(&event)),
            None => println!("The event waits in Postgres until there is a NATS server."),
        }
        Ok(())
    }

    async fn double_confirm(&self) -> Result<()> {
        heading("2. A double click writes once");
        let action = self
            .stage("catalog.create_products", json!({"values": {"name": "Milk jug", "price": 14, "category_id": 1}}))
            .await?;
        println!("{}\n\nThe demo sends two confirms at the same moment.", render::action(&action));
        let (first, second) = tokio::try_join!(self.person.confirm(action.id), self.person.confirm(action.id))?;
        println!("{}\n{}", render::outcome(&first.pending_action), render::outcome(&second.pending_action));
        let rows: i64 =
            sqlx::query_scalar("SELECT count(*) FROM products WHERE name = 'Milk jug'").fetch_one(&self.shop).await?;
        println!("Rows named \"Milk jug\": {rows}");
        ensure!(rows == 1, "the write should have happened once");
        Ok(())
    }

    async fn stale_record(&self) -> Result<()> {
        heading("3. A record that changed since the preview is refused");
        let action = self.stage(UPDATE, json!({"id": 2, "patch": {"price": 49}})).await?;
        println!(
            "{}\n\nMeanwhile someone sets the price to 59.00 by hand. Then the demo confirms.",
            render::action(&action)
        );
        sqlx::query("UPDATE products SET price = 59 WHERE id = 2").execute(&self.shop).await?;
        match self.person.confirm(action.id).await {
            Err(refusal) if refusal.code == Code::StaleVersion => println!("Refused: {refusal}"),
            other => bail!("the confirm should have been refused as stale: {other:?}"),
        }
        self.print_row(2).await
    }

    async fn fill_inbox(&self) -> Result<()> {
        let bonus = "UPDATE customers c SET points = points + 25 WHERE (SELECT sum(total) FROM orders WHERE customer_id = c.id) > 5";
        self.stage("db.change", json!({"sql": bonus, "reason": "A bonus for everyone who has ordered."})).await?;
        let description = "A steel kettle with a narrow spout and a thermometer in the lid. It holds one litre and works on gas, electric and induction hobs.";
        self.stage(UPDATE, json!({"id": 1, "patch": {"description": description, "category_id": 3}})).await?;
        let prices =
            [(4, "10.50"), (5, "11.20"), (6, "14.90")].map(|(id, price)| json!({"id": id, "patch": {"price": price}}));
        self.stage(UPDATE, json!({"records": prices})).await?;
        let calls = vec![
            BatchCall::new(
                "add",
                "catalog.create_products",
                json!({"values": {"name": "Insulated cup", "price": 24, "stock": 30, "category_id": 3}}),
            ),
            BatchCall::new("remove", "catalog.delete_products", json!({"id": 7})),
        ];
        self.agent
            .prepare_batch(BatchRequest::new("demo", calls, WriteGate::PlanReviewed).title("Replace the travel mug"))
            .await?;
        Ok(())
    }

    async fn stage(&self, tool: &str, input: Value) -> Result<Action> {
        Ok(self.agent.prepare(PrepareRequest::new(tool, input, WriteGate::PerWrite)).await?.pending_action)
    }

    async fn print_row(&self, id: i64) -> Result<()> {
        let (name, price): (String, String) = sqlx::query_as("SELECT name, price::text FROM products WHERE id = $1")
            .bind(id)
            .fetch_one(&self.shop)
            .await?;
        println!("The row in Postgres: id {id}, {name:?}, price {price}");
        Ok(())
    }

    async fn event_of(&self, action: &Action) -> Result<Option<ActionEvent>> {
        let Some(nats) = self.nats.clone() else { return Ok(None) };
        let mut events =
            pin!(follow(nats, true).await?.filter(|event| future::ready(
                !event.as_ref().is_ok_and(|event| event.pending_action_id != action.id)
            )));
        tokio::time::timeout(Duration::from_secs(30), events.next())
            .await
            .context("the event did not arrive")?
            .transpose()
    }
}
