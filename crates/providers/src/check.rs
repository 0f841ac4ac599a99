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
        for (name, provider) in &self.by_name {
            for tool in self.config.tools.values().filter(|tool| tool.provider == *name) {
                let Err(error) = provider.check(tool, &mut findings).await else { continue };
                if error.code.is_transient() {
                    let fix = "start it, or correct its address";
                    findings.problems.push(Problem::new(&["providers", name], error.message, fix));
                    break;
                }
                let fix = "compare this section with what the provider offers";
                findings.problems.push(Problem::new(&["tools", &tool.name], error.message, fix));
            }
        }
        if self.privilege == Privilege::Write {
            for upkeep in self.upkeeps() {
                // One that can't be reached has been reported already.
                _ = upkeep.check_rights(&mut findings).await;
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
