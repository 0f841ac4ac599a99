// Stands in for a model and its runtime. In a real host this runs on the server, and the page never sees its token.

/**
 * @param {string} text
 * @param {string} gateway
 * @param {string} token
 * @returns {Promise<{text?: string, uiPart?: object}>}
 */
export async function answer(text, gateway, token) {
  const [, field, id, value] = /^set the (\w+) of product (\S+) to (.+)$/i.exec(text.trim()) ?? [];
  if (!field) return { text: "I only understand: Set the <field> of product <id> to <value>" };

  const input = { id, patch: { [field]: value } };
  const response = await fetch(new URL("/api/ai/actions", gateway), {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ toolName: "catalog.update_products", input, writeGate: "per-write" }),
  });
  const { uiPart, modelMessage, error } = await response.json();
  return response.ok ? { uiPart } : { text: modelMessage ?? error };
}
