// What every card does: load its proposal by id, keep it current, and tell the host what became of it.

import { codeOf, coalesced, mayPass, request, session } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { onChanges } from "../lib/live.js";
import { whoAmI } from "../lib/person.js";
import { hasEnded, loadProposal, pathOf, progressOf, standingOf } from "../lib/proposal.js";
import { standsRestaged, statusOf, successorOf } from "../lib/proposal.js";
import { errorNotice } from "../lib/widgets.js";
import { stateOf, ticksOf, withBackground } from "./background.js";
import { reveal, steadily } from "./steady.js";
import { loadStyles } from "./styles.js";

/** @import { Address, Detailed, Person, Proposal, Status } from "../lib/types.js" */

/**
 * @typedef {object} Controls What a view may ask of its card.
 * @property {() => Promise<void>} reload Shows the result of the person's own decision.
 * @property {() => Promise<void>} sync Loads again, and throws if it can't.
 * @property {(error: unknown) => void} warn Shows a refusal that must outlast the view.
 * @property {(actionId: string) => Promise<void>} open Turns to an action that the person has just staged.
 *
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(proposal: Detailed, person: Person, isUnasked: boolean) => void} show
 *   `isUnasked`: this proposal took another's place, and not at the person's request.
 * @property {() => void} [startOver] The next proposal is one that the person has staged from this one.
 * @property {() => void} [stop] The view is dropped.
 */

const RETRY_MS = 3000;

// Counted here, since a card that is out of the page doesn't listen, and may be put back for the next person.
let personChanges = 0;
session.addEventListener("person-changed", () => personChanges++);

export class Card extends HTMLElement {
  static observedAttributes = ["action-id", "batch-id"];

  #root = this.attachShadow({ mode: "open" });
  #frame = h(
    "div",
    { class: "card", lang: "en", dir: "ltr", tabindex: -1 },
    h("p", { class: "placeholder" }, "Loading…"),
  );
  #announcer = h("p", { class: "sr-only", role: "status" });
  #warning = h("div", { class: "section" });
  #reload = coalesced(() => this.#load());
  #isLoading = false;
  #startsOver = false;
  #personChanges = personChanges;
  #reset = () => this.attributeChangedCallback();
  #createView;
  /** @type {unknown} Why the last load failed. */
  #failure;
  /** @type {View | undefined} */
  #view;
  /** @type {Address | undefined} */
  #address;
  /** @type {Detailed | undefined} */
  #shown;
  /** @type {Set<string>} */
  #reportedIds = new Set();
  /** @type {Set<string>} */
  #approvedIds = new Set();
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
    this.#personChanges = personChanges;
    this.#announcer.textContent = "";
    fill(this.#warning);
    this.#showInstead(h("p", { class: "placeholder" }, "Loading…"));
    void this.#reload();
  }

  connectedCallback() {
    if (this.#personChanges !== personChanges) this.#reset();
    session.addEventListener("person-changed", this.#reset);
    this.#unsubscribe = onChanges((changedIds) => {
      const isMine = this.#shown?.actions.some(({ id }) => changedIds?.includes(id) ?? true) ?? true;
      // A load may be on its way to a successor, whose id isn't known yet.
      if (isMine || this.#isLoading) void this.#reload();
    });
    void this.#reload();
  }

  disconnectedCallback() {
    session.removeEventListener("person-changed", this.#reset);
    this.#unsubscribe?.();
  }

  /** @param {HTMLElement} content */
  #showInstead(content) {
    this.#view?.stop?.();
    this.#view = this.#shown = undefined;
    fill(this.#frame, this.#warning, content);
  }

  async #load() {
    const address = this.#address;
    if (!address || !this.isConnected) return;
    this.#isLoading = true;
    this.#failure = undefined;
    try {
      const [proposal, person, styles] = await Promise.all([this.#latest(address), whoAmI(), loadStyles()]);
      if (address !== this.#address) return;
      this.#root.adoptedStyleSheets = styles;
      this.#show(proposal, person, address);
      const reports = [this.#reportApproval(proposal), this.#reportOutcome(proposal)];
      await Promise.all(reports).catch((error) => mayPass(error) && setTimeout(this.#reload, RETRY_MS));
    } catch (error) {
      this.#failure = error;
      if (address !== this.#address || codeOf(error) === "person_changed") return;
      if (mayPass(error)) setTimeout(this.#reload, RETRY_MS);
      if (mayPass(error) && this.#shown) return;
      this.#showInstead(h("div", { class: "section" }, errorNotice(error)));
      this.#root.adoptedStyleSheets = await loadStyles().catch(() => []);
    } finally {
      this.#isLoading = false;
    }
  }

  /**
   * @param {Address} address
   * @returns {Promise<Detailed>}
   */
  async #latest(address) {
    const proposal = await loadProposal(address);
    const successor = successorOf(proposal);
    return successor && !this.hasAttribute("no-follow") ? this.#latest(successor) : withBackground(proposal);
  }

  /**
   * @param {Detailed} proposal
   * @param {Person} person
   * @param {Address} asked
   */
  #show(proposal, person, asked) {
    const earlier = this.#shown;
    const startsOver = this.#startsOver;
    this.#startsOver = false;
    if (earlier && !startsOver && keyOf(earlier) === keyOf(proposal)) return;
    const hadFocus = this.#root.activeElement !== null;
    this.#shown = proposal;
    this.#address = { kind: proposal.kind, id: proposal.id };
    steadily(this.#frame, () => {
      if (startsOver) this.#view?.startOver?.();
      this.#view ??= this.#createView(this.#controls());
      if (!this.#view.element.isConnected) fill(this.#frame, this.#warning, this.#view.element);
      this.#view.show(proposal, person, earlier !== undefined && proposal.id !== asked.id);
    });
    if (hadFocus && !this.#root.activeElement) this.#frame.focus({ preventScroll: true });
    if (earlier && progressOf(earlier) !== progressOf(proposal)) {
      this.#announcer.textContent = `${standingOf(proposal.actions).label}: ${proposal.title}`;
    }
    if (proposal.id !== (earlier ?? asked).id) this.#emit("countersign-follow", proposal, {});
  }

  /** @returns {Controls} */
  #controls() {
    return {
      reload: () => this.#reloadAsked(),
      open: (id) => this.#open(id),
      warn: (error) => steadily(this.#frame, () => fill(this.#warning, errorNotice(error))),
      sync: async () => {
        await this.#reload();
        if (this.#failure) throw this.#failure;
      },
    };
  }

  async #reloadAsked() {
    fill(this.#warning);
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
  async #reportApproval(proposal) {
    if (!this.#approvedIds.has(proposal.id) && proposal.actions.some((action) => action.awaitsRuntime)) {
      this.#approvedIds.add(proposal.id);
      this.#emit("countersign-approved", proposal, {});
    }
    for (const { runsInRuntime, restaged } of proposal.actions) {
      if (!runsInRuntime || restaged?.status !== "executing") continue;
      await this.#reportApproval(await loadProposal({ kind: "actions", id: restaged.actionId }));
    }
  }

  /** @param {Proposal} proposal */
  async #reportOutcome(proposal) {
    const { actions } = proposal;
    if (!hasEnded(actions) || successorOf(proposal)) return;
    // "Nothing was written" is no longer the whole story of an expired action that was staged again.
    const status = statusOf(actions);
    if (status !== "expired" || !actions.every(standsRestaged)) await this.#report(proposal, status);
    for (const { restaged } of actions) {
      if (!restaged || ["pending", "executing"].includes(restaged.status)) continue;
      await this.#report({ kind: "actions", id: restaged.actionId }, restaged.status);
    }
  }

  /**
   * @param {Address} address
   * @param {Status} status
   */
  async #report(address, status) {
    if (this.#reportedIds.has(address.id)) return;
    const { ok, modelMessage } = await request("GET", `${pathOf(address)}/wait?waitSeconds=0`);
    this.#reportedIds.add(address.id);
    this.#emit("countersign-outcome", address, { status, ok, modelMessage });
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

/** @param {Detailed} proposal */
function keyOf(proposal) {
  return [stateOf(proposal), proposal.actions.map(ticksOf), proposal.staleRefusal?.at].join();
}
