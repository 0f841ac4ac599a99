"""Who calls the gate. Every tenant has the same names, so that only the tenant keeps them apart."""

from dataclasses import dataclass

TENANTS = ("acme", "globex", "initech")
USER = "requester"
APPROVERS = ("ann", "bob", "cy")
# The count of each agent's approval rule in countersign.toml. Without a rule, the requester decides.
QUORUMS = {"assistant": None, "treasurer": 2}


@dataclass(frozen=True)
class Agent:
    tenant: str = TENANTS[0]
    name: str = "assistant"


@dataclass(frozen=True)
class Person:
    tenant: str
    name: str = USER
