/** The gate refused a request, or couldn't be reached (`unavailable`). */
export class CountersignError extends Error {
  override readonly name = "CountersignError";
  readonly code: string;
  /** A JSON Pointer to the part of the input that is at fault. */
  readonly field: string | undefined;
  /** What to tell the model. */
  readonly modelMessage: string;

  constructor(code: string, message: string, more: { field?: string; modelMessage?: string; cause?: unknown } = {}) {
    super(message, "cause" in more ? { cause: more.cause } : {});
    this.code = code;
    this.field = more.field ?? undefined;
    this.modelMessage = more.modelMessage ?? `The request failed (${code}): ${message}`;
  }

  /** Whether the same request may succeed a moment later. */
  get isTransient(): boolean {
    return this.code === "unavailable" || this.code === "provider_unavailable";
  }
}

/** Thrown by a gated function, or its preview, to say that it wrote nothing and why. The model reads the message. */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: string[]): error is CountersignError {
  return error instanceof CountersignError && codes.includes(error.code);
}

export function isTransient(error: unknown): boolean {
  return error instanceof CountersignError && error.isTransient;
}

export function log(error: unknown): void {
  console.error("countersign:", error);
}
