// A card numbers the calls of a batch. The gate's messages name them by ids that only the agent knows.

/** @import { Proposal } from "../lib/types.js" */

const QUOTED_CALL = /\b(call|the result of) ("(?:[^"\\]|\\.)*")/g;
// The gate cuts an id to this length where it begins a message.
const PREFIX_ID_LENGTH = 100;

/**
 * @param {Proposal} proposal
 * @param {number} index
 */
export function callName({ isPlan }, index) {
  return `${isPlan ? "Step" : "Call"} ${index + 1}`;
}

/**
 * One of the gate's messages, with each call named as the card names it.
 * @param {string} message
 * @param {Proposal} proposal
 */
export function withCallNames(message, proposal) {
  const { kind, actions } = proposal;
  const name = (/** @type {number} */ index) => callName(proposal, index).toLowerCase();
  const prefixes = actions.map(({ callId }) => `call ${[...(callId ?? "")].slice(0, PREFIX_ID_LENGTH).join("")}: `);
  const blamed = prefixes.findIndex((prefix) => message.startsWith(prefix));
  const rest = message.slice(prefixes[blamed]?.length);
  if (kind === "actions") return rest;
  const named = rest.replace(QUOTED_CALL, (whole, lead, id) => {
    const index = actions.findIndex(({ callId }) => JSON.stringify(callId) === id);
    return index < 0 ? whole : lead === "call" ? name(index) : `${lead} ${name(index)}`;
  });
  return blamed < 0 ? named : `${name(blamed)}: ${named}`;
}
