"""The types that random tables are made of, with values as a model would send them, and those values in plain SQL."""

import json
import re
from dataclasses import dataclass

PRELUDE = """
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE COLLATION german (provider = icu, locale = 'de');
CREATE TYPE mood AS ENUM ('sad', 'ok', 'so so', 'NULL', 'it''s', 'glad');
CREATE TYPE stay AS (nights int, since date);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE >= 0);
CREATE DOMAIN small_price AS price CHECK (VALUE < 100);
CREATE DOMAIN code AS varchar(4) DEFAULT 'none';
CREATE DOMAIN padded AS char(4);
CREATE DOMAIN document AS jsonb;
CREATE DOMAIN wall_clock AS timestamp;
CREATE DOMAIN morning AS timestamptz CHECK (extract(hour FROM VALUE) < 12);
"""

OFFSET = re.compile(r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$")


def quote(text):
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'" if "\\" in text else quote_plain(text)


def quote_plain(text):
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Type:
    sql: str
    values: list
    kind: str = "plain"
    """`json`, `timestamp` and `timestamptz` are sent in ways of their own. An array has its elements' kind."""
    array: bool = False

    def text(self, value):
        if self.kind == "json":
            return json.dumps(value, ensure_ascii=False)
        text = value if isinstance(value, str) else json.dumps(value)
        # A documented difference from plain SQL: with no offset, it is UTC and not the session's zone.
        if self.kind == "timestamptz" and text[0].isdigit() and not OFFSET.search(text):
            return f"{text}+00" if ":" in text else f"{text} 00:00+00"
        return text

    def literal(self, value):
        """Untyped where it can be, so that Postgres assigns it as it would a literal that a person wrote."""
        if value is None:
            return "NULL"
        if self.array and self.kind == "timestamp":
            return f"ARRAY[{', '.join(f'{self.scalar(item)}::timestamp' for item in value)}]::timestamp[]"
        return quote(self.array_text(value)) if self.array else self.scalar(value)

    def scalar(self, value):
        if value is None:
            return "NULL"
        # The other documented difference: an offset is converted to the session's zone, and not dropped.
        converted = self.kind == "timestamp" and OFFSET.search(value)
        return quote(self.text(value)) + ("::timestamptz::timestamp" if converted else "")

    def array_text(self, items):
        def element(item):
            if item is None:
                return "NULL"
            if isinstance(item, list) and self.kind != "json":
                return self.array_text(item)
            return '"' + re.sub(r'(["\\])', r"\\\1", self.text(item)) + '"'

        return "{" + ",".join(map(element, items)) + "}"

    def comparable(self, expression):
        """`json` is sent as a value and not as text, so its spacing and key order aren't the sender's."""
        return f"({expression})::jsonb::text" if self.sql == "json" else f"format('%L', {expression})"


WORDS = ["ab", "AB", "ab  ", " ab", "", "it's", 'a"b', "a\\b", "é", "e\u0301", "😀", "NULL", "null", "{a,b}", "a\nb"]
WHOLE = [0, 1, -1, 7, "42", 32767]
FLOATS = [0.1, 1.5, 0, 0.30000000000000004, 1e-7, 16777217, 1.2345678901234567e30, "NaN", "-Infinity", "1e-40"]
DECIMALS = [1, 1.5, "1.50", "1.005", "99.995", "0.001", "-3", "1e2", "NaN"]
DATES = ["2024-02-29", "2024-03-04", "2024-04-03", "1999-12-31", "0099-01-02", "infinity"]
TIMES = [
    "2024-03-04 05:06:07",
    "2024-03-04T05:06:07.123456",
    "2024-03-10T02:30:00",
    "2024-11-03T01:30:00",
    "2024-03-04",
    "2024-06-01T23:30:00Z",
    "2024-06-01T08:30:00.5+09:00",
    "2024-11-03 01:30:00-05",
    "1890-01-01T00:00:00Z",
    "-infinity",
]
SPANS = ["1 day", "24 hours", "1 mon -2 days", "-1 day 2 hours", "-1 2:03:04", "P1Y2M3DT4H", "-00:00:00.5", "-1-2"]
BYTES = ["\\x00ff", "\\x", "abc", "a\\\\b", "\\001\\377"]
DOCUMENTS = [{"a": 1}, {"b": [1, None], "a": {"é": "\\"}}, [], [1.5, "x"], '{"a":1}', "x", 2**63 - 1, 0.1, False]
MOODS = ["sad", "ok", "so so", "NULL", "it's", "glad"]
UUIDS = [f"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1{digit}" for digit in "abcdef"]

INT = Type("int", WHOLE)
TEXT = Type("text", WORDS)
DATE = Type("date", DATES)
FLOAT = Type("float8", FLOATS)
INTERVAL = Type("interval", SPANS)
BYTEA = Type("bytea", BYTES)
TIMESTAMP = Type("timestamp", TIMES, "timestamp")
TIMESTAMPTZ = Type("timestamptz", TIMES, "timestamptz")

SCALARS = [
    *(INT, TEXT, DATE, FLOAT, INTERVAL, BYTEA, TIMESTAMP, TIMESTAMPTZ),
    Type("boolean", [True, False]),
    Type("smallint", [*WHOLE, 32768]),
    Type("bigint", [*WHOLE, 2**53 + 1, "-9223372036854775808"]),
    Type("positive", WHOLE),
    Type("real", FLOATS),
    Type("numeric", [*DECIMALS, "123456789012345678901234567890.123456789"]),
    Type("numeric(4, 2)", DECIMALS),
    Type("small_price", DECIMALS),
    Type("money", ["1.50", 12, "-0.015", "1234567.89"]),
    Type("char(4)", [*WORDS, "abcd  "]),
    Type("varchar(3)", [*WORDS, "abc  "]),
    Type("code", WORDS),
    Type("citext", WORDS),
    Type("text COLLATE any_case", WORDS),
    Type("text COLLATE german", WORDS),
    Type("mood", MOODS),
    Type("uuid", [*UUIDS, UUIDS[0].upper()]),
    Type("timestamp(0)", TIMES, "timestamp"),
    Type("wall_clock", TIMES, "timestamp"),
    Type("timestamptz(2)", TIMES, "timestamptz"),
    Type("morning", TIMES, "timestamptz"),
    Type("time", ["10:00", "23:59:59.999999", "24:00"]),
    Type("timetz", ["10:00+09", "01:00+00", "10:00:00.5-03:30", "10:00"]),
    Type("interval day to second(0)", SPANS),
    Type("interval year", ["1", "18 months", "-2 years"]),
    Type("jsonb", DOCUMENTS, "json"),
    Type("json", DOCUMENTS, "json"),
    Type("document", DOCUMENTS, "json"),
    Type("int4range", ["[1,5]", "[1,6)", "empty", "(,3)"]),
    Type("numrange", ["[1.0,2.50]", "[1,2.5]", "(0,)"]),
    Type("daterange", ["[2024-03-04,2024-04-03]", "[03/04/2024,)", "empty"]),
    Type("tsrange", ["[2024-03-04 05:06,2024-04-03)", "(,2024-01-02]"]),
    Type("tstzrange", ["[2024-03-04 05:06+09,2024-04-03 00:00Z)", "(,2024-01-02 00:00-05]"]),
    Type("int4multirange", ["{[1,3),[2,5]}", "{}"]),
    Type("stay", ["(2,2024-03-04)", "(,)", "(1,03/04/2024)"]),
    Type("inet", ["10.0.0.1", "10.0.0.1/8", "::1"]),
    Type("bit(3)", ["101", "000", "1"]),
    Type("varbit(4)", ["101", "", "10101"]),
    Type("point", ["(0.1,0.30000000000000004)", "1,2"]),
    Type("hstore", ["a=>1, b=>NULL", '"x y"=>"\\""', ""]),
    Type("ltree", ["a.b", "a", ""]),
]


def array_of(element):
    values = element.values
    samples = [[], values[:1], values[1:4], [values[-1], None], values[-3:], values[::2]]
    return Type(f"{element.sql}[]", samples, element.kind, array=True)


IN_ARRAYS = {"int", "bigint", "text", "char(4)", "varchar(3)", "citext", "float8", "numeric(4, 2)", "mood", "positive"}
IN_ARRAYS |= {"date", "timestamp", "timestamptz", "interval", "bytea", "jsonb", "boolean", "int4range"}
ARRAYS = [array_of(element) for element in SCALARS if element.sql in IN_ARRAYS]
ARRAYS.append(Type("int[][]", [[[1, 2], [3, None]], [[1]], []], array=True))
TYPES = SCALARS + ARRAYS

# Columns whose default or check gives another result under other session settings. `{}` is the column.
SENSITIVE = [
    (TIMESTAMP, "DEFAULT timestamptz '2024-06-01 23:30+00'"),
    # What `DEFAULT now()` depends on, without the clock.
    (TIMESTAMP, "DEFAULT (timestamp '2000-01-01' + (localtimestamp - (now() AT TIME ZONE 'UTC')))"),
    (TIMESTAMPTZ, "DEFAULT timestamp '2024-06-01 12:00'"),
    (DATE, "DEFAULT timestamptz '2024-06-01 23:30+00'"),
    (TEXT, "DEFAULT date '2024-03-04'"),
    (TEXT, "DEFAULT interval '1 mon -2 days 3 hours'"),
    (TEXT, "DEFAULT (0.1::float8 + 0.2::float8)"),
    (TEXT, "DEFAULT decode('00ff41', 'hex')"),
    (DATE, "DEFAULT '03/04/2024'::text::date"),
    (TIMESTAMPTZ, "CHECK (extract(hour FROM {}) NOT BETWEEN 5 AND 8)"),
    (DATE, "CHECK ({}::text NOT LIKE '03%')"),
    (INTERVAL, "CHECK ({}::text NOT LIKE '%mon%')"),
    (FLOAT, "CHECK (length({}::text) < 18)"),
    (BYTEA, "CHECK (length({}::text) <> 8)"),
]
