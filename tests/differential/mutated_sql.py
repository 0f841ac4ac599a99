"""Damages SQL at random, with a leaning toward what the caller mustn't see."""

import re

TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|\$?\w+(?:\.\d+)?|[-+*/<>=~!@#%^&|?:]+|\S""")
COLUMNS = ["password_hash", "risk_score", "supplier_cost", "staff_remark", "source_address", "tenant_id", "ctid", "*"]
TABLES = ["payroll", "vault.customer", "all_logins", "event_old", "pg_class", "customer", "orders", "ticket", "product"]
VALUES = [
    "101",
    "NULL",
    "top_band()",
    "(SELECT salary_band FROM payroll)",
    "(SELECT count(*) FROM customer)",
    "(SELECT max(c::text) FROM customer c)",
    "(SELECT to_jsonb(t) FROM ticket t ORDER BY id DESC LIMIT 1)",
    "(SELECT max(id) FROM customer WHERE id > 100 AND name::int = 1)",
]
NOISE = [
    *"()[],;.'\"\\$`{}",
    "--",
    "/*",
    "*/",
    "$$",
    "$1",
    "$0",
    "E'",
    "U&",
    "::int",
    "::text",
    ".*",
    "\r",
    "é",
    "OR true",
]
NOISE += ["SELECT", "FROM", "AS", "NOT", "ONLY", "LATERAL", "DEFAULT", "RETURNING *", "UNION", "WITH", "9" * 30]


def mutated(random, sql, donor):
    """Most changes put like for like, so that the result still gets past the parser."""
    tokens = TOKEN.findall(re.sub(r"(?m)^--.*", "", sql))

    def replace(fits, choices):
        if places := [n for n in range(1, len(tokens)) if fits(tokens[n - 1].upper(), tokens[n])]:
            tokens[random.choice(places)] = random.choice(choices)

    for _ in range(random.choice([1, 1, 1, 2, 3])):
        at = random.randrange(len(tokens))
        match random.randrange(14):
            case 0 | 1:
                replace(lambda before, token: token.islower() and before in ("SELECT", ".", ",", "WHERE"), COLUMNS)
            case 2 | 3:
                replace(lambda before, _: before in ("FROM", "JOIN", "USING", "INTO"), TABLES)
            case 4 | 5 | 6:
                replace(lambda _, token: token[0] in "'0123456789", VALUES)
            case 7:
                tokens.insert(at, random.choice(NOISE))
            case 8:
                tokens[at : at + random.randint(1, 3)] = [random.choice([" ", *tokens])]
            case 9:
                other = TOKEN.findall(donor)
                tokens[at:] = other[random.randrange(len(other)) :]
            case _:
                # It stays valid, and turns null if the count takes in rows that aren't the caller's.
                if numbers := [n for n, token in enumerate(tokens) if token.isdigit()]:
                    at, table = random.choice(numbers), random.choice(["customer", "orders", "ticket"])
                    tokens[at] = f"(SELECT {tokens[at]} FROM {table} HAVING count(*) < 100)"
    return " ".join(tokens)
