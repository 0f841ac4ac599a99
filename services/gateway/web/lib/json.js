// JSON whose numbers keep their digits: a plain `JSON.parse` turns 9007199254740993 into its neighbour.

// Finds every number, and now and then a stretch of a string that looks like one.
const NUMBERS = /(?:^|[:,[])\s*(-?\d[\d.eE+-]*)(?=\s*(?:[,\]}]|$))/g;

/**
 * A number that a float would alter comes back as raw JSON, which `JSON.stringify` writes out unchanged.
 * @param {string} text
 */
export function parseExact(text) {
  // A reviver makes parsing many times slower, which 10,000 rows would feel, and most answers have no use for it.
  for (const [, digits] of text.matchAll(NUMBERS)) {
    if (String(Number(digits)) !== digits) return JSON.parse(text, keepDigits);
  }
  return JSON.parse(text);
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function keepDigits(_key, value, context) {
  if (typeof value !== "number") return value;
  if (context) return String(value) === context.source ? value : JSON.rawJSON(context.source);
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new Error("this browser would round a large number here; use a newer one");
  }
  return value;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isContainer(value) {
  return typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
}

/** @param {unknown} value */
export function pretty(value) {
  return JSON.stringify(value, null, 2);
}

/**
 * @param {unknown} root
 * @param {string} pointer A JSON Pointer.
 */
export function valueAt(root, pointer) {
  const keys = pointer.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  return keys
    .slice(1)
    .reduce((value, key) => (isContainer(value) && Object.hasOwn(value, key) ? value[key] : undefined), root);
}
