// Small pieces that the cards and the inbox share.

import { h, icon } from "./dom.js";
import { isDangerous, standingOf } from "./proposal.js";
import { sentence, visible } from "./text.js";

/** @import { Action, Child, Proposal, Tone } from "./types.js" */

/**
 * @param {Tone} tone
 * @param {Child} label
 */
export function badge(tone, label) {
  return h("span", { class: `badge ${tone}` }, label);
}

/** @param {Action[]} actions */
export function statusBadge(actions) {
  const { tone, label } = standingOf(actions);
  return badge(tone, label);
}

/** @param {Action[]} actions */
export function dangerBadge(actions) {
  return actions.some(isDangerous) && badge("bad", "Danger");
}

/** @param {Proposal} proposal */
export function emblem({ kind, actions }) {
  const tone = actions.some(isDangerous) ? "bad" : "info";
  return h("span", { class: `emblem ${tone}` }, icon(kind === "batches" ? "batch" : actions[0].intent.kind));
}

/**
 * @param {Tone} tone
 * @param {Child[]} content
 */
export function notice(tone, ...content) {
  return h("div", { class: `notice ${tone}` }, icon(tone), h("div", {}, content));
}

/**
 * @param {unknown} error
 * @param {Child[]} advice
 */
export function errorNotice(error, ...advice) {
  const element = notice("bad", h("p", {}, sentence(error instanceof Error ? error.message : String(error))), advice);
  element.role = "alert";
  return element;
}

/** @param {string} name */
export function identifier(name) {
  return h("code", {}, visible(name));
}

/** @param {string} userId */
export function user(userId) {
  return h("b", {}, visible(userId));
}
