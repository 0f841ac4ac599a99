use countersign_domain::config::Problem;

use crate::{Privilege, Providers};

impl Providers {
    /// Checks every tool against its provider.
    pub async fn check(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for provider in self.config.providers.keys() {
            for tool in self.config.tools.values().filter(|tool| tool.provider == *provider) {
                let checked = match self.databases.get(provider) {
                    Some(database) => database.load(tool, &self.config).await.map(Result::err),
                    None => self.open(tool).await.map(|_| None),
                };
                match checked {
                    Ok(found) => problems.extend(found.into_iter().flatten()),
                    Err(error) if error.code.is_transient() => {
                        problems.push(Problem::new(
                            &["providers", provider],
                            error.message,
                            "start it, or correct its address",
                        ));
                        break;
                    }
                    Err(error) => problems.push(Problem::new(
                        &["tools", &tool.name],
                        error.message,
                        "compare this section with what the provider offers",
                    )),
                }
            }
        }
        if self.privilege == Privilege::Write {
            for (name, database) in self.written_databases() {
                let missing = database.require_receipts().await.err().filter(|error| !error.code.is_transient());
                problems.extend(missing.map(|error| {
                    Problem::new(&["providers", name], error.message, "run it with a role that may create a schema")
                }));
            }
        }
        problems
    }
}
