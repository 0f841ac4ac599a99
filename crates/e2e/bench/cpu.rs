//! Where the processor's time goes, by Linux's own accounts.

use std::fs;

use countersign_e2e::Cluster;

const MILLISECONDS_A_TICK: f64 = 10.0;

pub struct CpuTimes(Vec<(&'static str, f64)>);

fn ticks_of(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(") ").next().unwrap();
    // User and system time, its own and that of the children that it has waited for.
    after_name.split(' ').skip(11).take(4).map(|ticks| ticks.parse::<f64>().unwrap()).sum()
}

fn with_children(pid: u32) -> f64 {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    ticks_of(pid) + children.split_whitespace().map(|child| ticks_of(child.parse().unwrap())).sum::<f64>()
}

impl CpuTimes {
    pub fn now(gate: &Cluster) -> Self {
        let processes = [
            ("Postgres", &gate.postgres.process),
            ("execution", &gate.execution[0].process),
            ("prepare", &gate.prepare.process),
            ("gateway", &gate.gateway.process),
            ("sweeper", &gate.sweeper.process),
            ("NATS", &gate.nats.process),
        ];
        let others = processes.map(|(name, process)| (name, with_children(process.id().unwrap())));
        Self(others.into_iter().chain([("the clients", ticks_of(std::process::id()))]).collect())
    }

    pub fn milliseconds_since(&self, earlier: &Self) -> f64 {
        self.0.iter().zip(&earlier.0).map(|((_, now), (_, then))| (now - then) * MILLISECONDS_A_TICK).sum()
    }

    pub fn each_since(&self, earlier: &Self, lifecycles: usize) -> String {
        let each = |((name, now), (_, then)): (&(&str, f64), &(&str, f64))| {
            format!("{name} {:.2}", (now - then) * MILLISECONDS_A_TICK / lifecycles as f64)
        };
        self.0.iter().zip(&earlier.0).map(each).collect::<Vec<_>>().join(", ")
    }
}
