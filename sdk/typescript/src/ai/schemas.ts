// A tool's schemas, whichever library they are from.

import { asSchema, jsonSchema, type Tool } from "ai";

/**
 * On resuming, the AI SDK drops a call whose input doesn't parse to what is stored, as a Date or a changed schema
 * wouldn't. The model would hear of an error, and a worker still write. So this schema only checks, and only when told to.
 */
export function checkingOnly(tool: Tool, shouldCheck: () => boolean) {
  const schema = asSchema(tool.inputSchema);
  return jsonSchema(() => schema.jsonSchema, {
    async validate(value) {
      const result = shouldCheck() ? await schema.validate?.(structuredClone(value)) : undefined;
      return result?.success === false ? result : { success: true, value };
    },
  });
}

export async function validated(schema: Tool["inputSchema"] | undefined, value: unknown): Promise<unknown> {
  const result = schema && (await asSchema(schema).validate?.(value));
  if (result && !result.success) throw result.error;
  return result ? result.value : value;
}
