"""The two ends of a foreign key. The child's values equal the parent's to the constraint, but are spelled otherwise."""

from column_types import MOODS, UUIDS, Type

NAMES = ["ab", "cd", "ef", "gh", "é", "i'j"]
PADDED = [f"{name} " for name in NAMES]
UPPER = [name.upper() for name in NAMES]
NUMBERS = [1, 2, 3, 4, 5, 6]
DAYS = [f"2024-03-0{day}" for day in NUMBERS]
MIDNIGHTS = [f"{day}T00:00:00" for day in DAYS]

SERIAL_REFERENCES = [Type(sql, NUMBERS) for sql in ("int", "bigint", "smallint", "positive")]
# For a generated `lower(name)`.
NAME = Type("text", [*NAMES, *UPPER[:3]])
SLUG_REFERENCES = [Type("text", NAMES), Type("varchar(8)", NAMES), Type("char(4)", NAMES)]

PAIRS = [
    (Type("char(4)", NAMES), Type("text", PADDED)),
    (Type("padded", NAMES), Type("varchar(6)", PADDED)),
    (Type("text", NAMES), Type("char(4)", PADDED)),
    (Type("varchar(2)", NAMES), Type("text", NAMES)),
    (Type("citext", NAMES), Type("citext", UPPER)),
    (Type("text", NAMES), Type("citext", NAMES)),
    (Type("text COLLATE any_case", NAMES), Type("text COLLATE any_case", UPPER)),
    (Type("text COLLATE any_case", NAMES), Type("text", UPPER)),
    (Type("text COLLATE german", NAMES), Type('text COLLATE "C"', NAMES)),
    (Type("text", [*NAMES[:4], *UPPER[:2]]), Type("text COLLATE any_case", NAMES)),
    (Type("int", NUMBERS), Type("bigint", NUMBERS)),
    (Type("bigint", [2**53 + number for number in NUMBERS]), Type("bigint", [str(2**53 + n) for n in NUMBERS])),
    (Type("numeric", [f"{number}.0" for number in NUMBERS]), Type("int", NUMBERS)),
    (Type("numeric(4, 1)", NUMBERS), Type("numeric", [f"{number}.000" for number in NUMBERS])),
    (Type("float8", [n + 0.5 for n in NUMBERS]), Type("real", [n + 0.5 for n in NUMBERS])),
    (Type("float8", [1 + n * 2**-52 for n in NUMBERS]), Type("float8", [1 + n * 2**-52 for n in NUMBERS])),
    (Type("date", DAYS), Type("timestamp", MIDNIGHTS, "timestamp")),
    # These two are equal or not by the session's time zone.
    (
        Type("timestamptz", [f"{time}Z" for time in MIDNIGHTS], "timestamptz"),
        Type("timestamp", [f"{time}Z" for time in MIDNIGHTS], "timestamp"),
    ),
    (
        Type("timestamp", [f"{time}+09:00" for time in MIDNIGHTS], "timestamp"),
        Type("timestamptz", [f"{time}+09:00" for time in MIDNIGHTS], "timestamptz"),
    ),
    (Type("interval", [f"-{n} days" for n in NUMBERS]), Type("interval", [f"-{24 * n} hours" for n in NUMBERS])),
    (Type("bytea", [f"\\x000{n}" for n in NUMBERS]), Type("bytea", [f"\\000\\00{n}" for n in NUMBERS])),
    (Type("uuid", UUIDS), Type("uuid", [uuid.upper() for uuid in UUIDS])),
    (Type("mood", MOODS), Type("mood", MOODS)),
]


def pairs_for(server_version):
    """Postgres 18 refuses a key with a nondeterministic collation at only one end."""
    mixed = [pair for pair in PAIRS if ("any_case" in pair[0].sql) != ("any_case" in pair[1].sql)]
    return [pair for pair in PAIRS if server_version < 180000 or pair not in mixed]
