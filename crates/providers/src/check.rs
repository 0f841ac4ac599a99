use countersign_domain::config::Problem;

use crate::{Privilege, Providers};

#[derive(Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    /// What isn't wrong, but is worth a reviewer's look.
    pub notes: Vec<String>,
}

impl Providers {
    /// Checks every tool against its provider.
    pub async fn check(&self) -> Findings {
        let mut findings = Findings::default();
        for provider in self.config.providers.keys() {
            for tool in self.config.tools.values().filter(|tool| tool.provider == *provider) {
                let checked = match self.databases.get(provider) {
                    Some(database) => database.check(tool, &mut findings).await,
                    None => self.open(tool).await.map(drop),
                };
                let Err(error) = checked else { continue };
                if error.code.is_transient() {
                    let fix = "start it, or correct its address";
                    findings.problems.push(Problem::new(&["providers", provider], error.message, fix));
                    break;
                }
                let fix = "compare this section with what the provider offers";
                findings.problems.push(Problem::new(&["tools", &tool.name], error.message, fix));
            }
        }
        if self.privilege == Privilege::Write {
            let prunes = self.config.retention.receipts().is_some();
            for (_, database) in self.written_databases() {
                // One that can't be reached has been reported already.
                match database.obstacle_to_writing(prunes).await {
                    Ok(None) => findings.notes.extend(database.obstacle_to_undoing().await.ok().flatten()),
                    obstacle => findings.problems.extend(obstacle.ok().flatten()),
                }
            }
        }
        // Several tools may have one table.
        let mut seen = std::collections::HashSet::new();
        findings.problems.retain(|problem| seen.insert((problem.path.clone(), problem.message.clone())));
        findings.notes.sort();
        findings.notes.dedup();
        findings
    }
}
