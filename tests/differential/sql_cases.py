"""Reads the written cases in cases/. Empty lines part them, and each has this form:

-- What it is about
-- params: [1, "two"]                   (optional)
-- refused: a_code or another_code      (optional; at the preview)
THE SQL
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from psycopg.sql import quote

FOLDER = Path(__file__).parent / "cases"


@dataclass
class Case:
    sql: str
    name: str = ""
    params: list = field(default_factory=list)
    refusals: list = field(default_factory=list)

    @property
    def input(self):
        return {"sql": self.sql} | ({"params": self.params} if self.params else {})

    @property
    def plain_sql(self):
        """For one transaction of the caller's. A quoted literal takes its type from its place, as a parameter does."""
        sql = re.sub(r"(?im)^(BEGIN|START TRANSACTION|COMMIT);?$", "", self.sql)
        return re.sub(r"\$(\d+)", lambda found: literal(self.params[int(found[1]) - 1]), sql) if self.params else sql

    @property
    def is_ordered(self):
        """Such a case must leave no ties."""
        outermost, count = self.sql, 1
        while count:
            outermost, count = re.subn(r"\([^()]*\)", "", outermost)
        return "order by" in outermost.lower()


def literal(value):
    if isinstance(value, list):
        return quote("{" + json.dumps(value)[1:-1] + "}")
    return quote(value if value is None or isinstance(value, str) else json.dumps(value))


def cases_in(pattern):
    cases = []
    for path in sorted(FOLDER.glob(f"{pattern}.sql")):
        for block in path.read_text().strip().split("\n\n"):
            form = r"-- ([^\n]+)\n(?:-- params: ([^\n]+)\n)?(?:-- refused: ([^\n]+)\n)?(.+)"
            title, params, refusals, sql = re.fullmatch(form, block, re.DOTALL).groups()
            codes = refusals.split(" or ") if refusals else []
            cases.append(Case(sql, f"{path.stem}: {title}", json.loads(params or "[]"), codes))
    assert cases, f"no cases/{pattern}.sql"
    return cases
