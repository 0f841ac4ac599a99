// What every card does: load its proposal by id, keep it current, and tell the host how it ended.

import { coalesced, mayPass, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { onChanges } from "../lib/live.js";
import { whoAmI } from "../lib/person.js";
import { hasEnded, loadProposal, pathOf, progressOf, standingOf, statusOf, successorOf } from "../lib/proposal.js";
import { errorNotice } from "../lib/widgets.js";
import { reveal, steadily } from "./steady.js";
import { loadStyles } from "./styles.js";

/** @import { Address, Person, Proposal } from "../lib/types.js" */

/**
 * @typedef {object} Controls What a view may ask of its card.
 * @property {() => Promise<void>} reload Shows the result of the person's own decision.
 * @property {(actionId: string) => Promise<void>} open Turns to an action that the person has just staged.
 *
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(proposal: Proposal, person: Person, isUnasked: boolean) => void} show
 *   `isUnasked`: this proposal took another's place, and not at the person's request.
 * @property {() => void} [startOver] The next proposal is one that the person has staged from this one.
 */

const RETRY_MS = 3000;

export class Card extends HTMLElement {
  static observedAttributes = ["action-id", "batch-id"];

  #root = this.attachShadow({ mode: "open" });
  #frame = h(
    "div",
    { class: "card", lang: "en", dir: "ltr", tabindex: -1 },
    h("p", { class: "placeholder" }, "Loading…"),
  );
  #announcer = h("p", { class: "sr-only", role: "status" });
  #reload = coalesced(() => this.#load());
  #isLoading = false;
  #startsOver = false;
  #createView;
  /** @type {View | undefined} */
  #view;
  /** @type {Address | undefined} */
  #address;
  /** @type {Proposal | undefined} */
  #shown;
  /** @type {string | undefined} */
  #reportedId;
  /** @type {(() => void) | undefined} */
  #unsubscribe;

  /** @param {(controls: Controls) => View} createView */
  constructor(createView) {
    super();
    this.#createView = createView;
    this.#root.append(this.#frame, this.#announcer);
  }

  attributeChangedCallback() {
    const [batchId, actionId] = [this.getAttribute("batch-id"), this.getAttribute("action-id")];
    this.#address = batchId
      ? { kind: "batches", id: batchId }
      : actionId
        ? { kind: "actions", id: actionId }
        : undefined;
    this.#view = this.#shown = undefined;
    fill(this.#frame, h("p", { class: "placeholder" }, "Loading…"));
    void this.#reload();
  }

  connectedCallback() {
    this.#unsubscribe = onChanges((changedIds) => {
      const isMine = this.#shown?.actions.some(({ id }) => changedIds?.includes(id) ?? true) ?? true;
      // A load may be on its way to a successor, whose id isn't known yet.
      if (isMine || this.#isLoading) void this.#reload();
    });
    void this.#reload();
  }

  disconnectedCallback() {
    this.#unsubscribe?.();
  }

  async #load() {
    const address = this.#address;
    if (!address || !this.isConnected) return;
    this.#isLoading = true;
    try {
      const [proposal, person, styles] = await Promise.all([this.#latest(address), whoAmI(), loadStyles()]);
      if (address !== this.#address) return;
      this.#root.adoptedStyleSheets = styles;
      this.#show(proposal, person, address);
      await this.#reportOutcome(proposal).catch(() => setTimeout(this.#reload, RETRY_MS));
    } catch (error) {
      if (address !== this.#address) return;
      if (mayPass(error)) setTimeout(this.#reload, RETRY_MS);
      if (mayPass(error) && this.#shown) return;
      this.#view = this.#shown = undefined;
      this.#root.adoptedStyleSheets = await loadStyles().catch(() => []);
      fill(this.#frame, h("div", { class: "section" }, errorNotice(error)));
    } finally {
      this.#isLoading = false;
    }
  }

  /**
   * @param {Address} address
   * @returns {Promise<Proposal>}
   */
  async #latest(address) {
    const proposal = await loadProposal(address);
    const successor = successorOf(proposal);
    return successor && !this.hasAttribute("no-follow") ? this.#latest(successor) : proposal;
  }

  /**
   * @param {Proposal} proposal
   * @param {Person} person
   * @param {Address} asked
   */
  #show(proposal, person, asked) {
    const earlier = this.#shown;
    const startsOver = this.#startsOver;
    this.#startsOver = false;
    if (earlier && !startsOver && progressOf(earlier) === progressOf(proposal)) return;
    const hadFocus = this.#root.activeElement !== null;
    this.#shown = proposal;
    this.#address = { kind: proposal.kind, id: proposal.id };
    steadily(this.#frame, () => {
      if (startsOver) this.#view?.startOver?.();
      this.#view ??= this.#createView({ reload: () => this.#reloadAsked(), open: (id) => this.#open(id) });
      if (!this.#view.element.isConnected) fill(this.#frame, this.#view.element);
      this.#view.show(proposal, person, earlier !== undefined && proposal.id !== asked.id);
    });
    if (hadFocus && !this.#root.activeElement) this.#frame.focus({ preventScroll: true });
    if (earlier) this.#announcer.textContent = `${standingOf(proposal.actions).label}: ${proposal.title}`;
    if (proposal.id !== (earlier ?? asked).id) this.#emit("countersign-follow", proposal, {});
  }

  async #reloadAsked() {
    await this.#reload();
    reveal(this.#frame);
    if (!this.#root.activeElement) this.#frame.focus({ preventScroll: true });
  }

  /** @param {string} id */
  async #open(id) {
    this.#address = { kind: "actions", id };
    // The stream may have shown the new action already, as one that the person hadn't asked for.
    this.#startsOver = true;
    await this.#reloadAsked();
  }

  /** @param {Proposal} proposal */
  async #reportOutcome(proposal) {
    if (!hasEnded(proposal.actions) || successorOf(proposal) || this.#reportedId === proposal.id) return;
    const { ok, modelMessage } = await request("GET", `${pathOf(proposal)}/wait?waitSeconds=0`);
    this.#reportedId = proposal.id;
    this.#emit("countersign-outcome", proposal, { status: statusOf(proposal.actions), ok, modelMessage });
  }

  /**
   * @param {string} type
   * @param {Address} address
   * @param {object} more
   */
  #emit(type, { kind, id }, more) {
    const detail = { [kind === "batches" ? "batchId" : "pendingActionId"]: id, ...more };
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  }
}
