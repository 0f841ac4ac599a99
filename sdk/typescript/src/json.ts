// JSON in which an integer beyond 2^53 is a bigint. It rests on the standard's access to a number's source text.

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

function tooOld(): never {
  throw new RangeError("this JavaScript engine would round a big integer, as it has no JSON.rawJSON");
}

export function parse(text: string): unknown {
  // A reviver makes parsing several times slower, and only a run of 16 digits can need one.
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown, context?: { source: string }) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    const source = context?.source ?? tooOld();
    return /^-?\d+$/.test(source) ? BigInt(source) : value;
  });
}

export function stringify(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === "number" && !Number.isFinite(item)) throw new TypeError(`JSON has no ${item}`);
    return typeof item === "bigint" ? (rawJSON ?? tooOld)(item.toString()) : item;
  });
}

/** What `withoutBigints` makes of a value that the gate has kept. */
export type AsJson<T> = unknown extends T
  ? T
  : T extends { toJSON(): infer Json }
    ? Json
    : T extends bigint
      ? number | string
      : T extends object
        ? { [Key in keyof T]: AsJson<T[Key]> }
        : T;

/** For code that calls `JSON.stringify`, which throws on a bigint: each becomes a string of its digits. */
export function withoutBigints(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null, (_key, item) => (typeof item === "bigint" ? String(item) : item)));
}

/** Whether two values are the same JSON, in whichever order their keys are. */
export function sameJson(a: unknown, b: unknown): boolean {
  const sorted = (_key: string, item: unknown) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([x], [y]) => (x < y ? -1 : 1))) : item;
  const canonical = (value: unknown) =>
    JSON.stringify(parse(stringify(value ?? null)), (key, item) =>
      typeof item === "bigint" ? rawJSON?.(String(item)) : sorted(key, item),
    );
  return canonical(a) === canonical(b);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
