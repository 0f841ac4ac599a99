// The one module that a host imports. It defines the four cards.

import { ConfirmationCard, FieldDiffCard, MutationResultCard } from "./cards/part-cards.js";
import { MutationPreviewCard } from "./cards/preview-card.js";
import { useToken } from "./lib/api.js";

export { onChanges } from "./lib/live.js";

const CARDS = new Map(
  Object.entries({
    "mutation-preview-card": MutationPreviewCard,
    "field-diff-card": FieldDiffCard,
    "confirmation-card": ConfirmationCard,
    "mutation-result-card": MutationResultCard,
  }),
);

/**
 * Call this before the first card is shown. Without it, the cards use the inbox's session cookie.
 * A later call makes every card drop what it shows, and load again.
 * @param {{getToken: () => string | Promise<string>}} options `getToken` is asked before each request.
 */
export function configure({ getToken }) {
  useToken(getToken);
}

/**
 * Makes the card for a `uiPart`. Only the id is taken from it: what the person sees comes from the gate.
 * @param {{componentId: string, props: {pendingActionId?: string, batchId?: string}}} uiPart
 * @returns {HTMLElement}
 */
export function renderUiPart({ componentId, props: { pendingActionId, batchId } }) {
  if (!CARDS.has(componentId)) throw new TypeError(`Countersign has no card named ${componentId}`);
  const card = document.createElement(componentId);
  if (batchId) card.setAttribute("batch-id", batchId);
  else if (pendingActionId) card.setAttribute("action-id", pendingActionId);
  else throw new TypeError("a uiPart needs props.pendingActionId or props.batchId");
  return card;
}

for (const [name, card] of CARDS) customElements.define(name, card);
