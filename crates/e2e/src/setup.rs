use countersign_local::Durability;

use crate::Cluster;

/// The shop in `fixtures/`, with a test's own changes.
#[derive(Clone)]
pub struct Setup {
    pub(crate) config: String,
    pub(crate) sql: String,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) durability: Durability,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            config: include_str!("../fixtures/shop.toml").into(),
            sql: include_str!("../fixtures/shop.sql").into(),
            variables: Vec::new(),
            durability: Durability::Scratch,
        }
    }
}

impl Setup {
    pub fn with_config(config: String) -> Self {
        Self { config, ..Self::default() }
    }

    /// Postgres as it comes, with fsync on.
    pub fn durable(self) -> Self {
        Self { durability: Durability::Durable, ..self }
    }

    pub fn sql(mut self, sql: &str) -> Self {
        self.sql.push_str(sql);
        self
    }

    /// Appends sections to the configuration.
    pub fn toml(mut self, sections: &str) -> Self {
        self.config = format!("{}\n{sections}\n", self.config);
        self
    }

    #[track_caller]
    pub fn replace(mut self, from: &str, to: &str) -> Self {
        assert!(self.config.contains(from), "the configuration has no {from:?}");
        self.config = self.config.replace(from, to);
        self
    }

    /// Adds a line to a section, such as `tools.update`.
    pub fn set(self, section: &str, line: &str) -> Self {
        self.replace(&format!("[{section}]\n"), &format!("[{section}]\n{line}\n"))
    }

    /// Declares a tool, and gives it to the agent.
    pub fn tool(self, name: &str, body: &str) -> Self {
        self.toml(&format!("[tools.{name:?}]\n{body}")).replace("\ntools = [", &format!("\ntools = [{name:?}, "))
    }

    /// Declares `<name>.select`, `.insert`, `.update` or `.delete` on the shop's database.
    pub fn table_tool(self, name: &str, body: &str) -> Self {
        let operation = name.rsplit('.').next().unwrap();
        let tier = match operation {
            "select" => "read",
            "delete" => "danger",
            _ => "write",
        };
        self.tool(name, &format!("provider = 'shop'\ntier = '{tier}'\noperation = '{operation}'\n{body}"))
    }

    /// Declares `describe`, `query` and `change`, on the tables that the configuration grants.
    pub fn sql_tools(self) -> Self {
        [("describe", "read"), ("query", "read"), ("change", "write")].into_iter().fold(
            self,
            |setup, (operation, tier)| {
                setup.tool(operation, &format!("provider = 'shop'\ntier = '{tier}'\noperation = '{operation}'"))
            },
        )
    }

    /// For tests that wait for a lease to lapse.
    pub fn short_lease(self) -> Self {
        self.toml("[timing]\nlease_seconds = 2")
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub async fn start(self) -> Cluster {
        Cluster::launch(self).await
    }
}
