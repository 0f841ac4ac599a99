// The answers and messages that only the inbox reads.

import type { Action, Address, AgentPolicy, MutationPolicy } from "../lib/types.js";

export interface Route {
  tab: "pending" | "past" | "policies";
  /** The filters that are set, under their names in the API. */
  search: URLSearchParams;
  /** The proposal that is open. */
  address?: Address;
  /** Show that very proposal, even if it has a successor. */
  noFollow?: boolean;
}

export interface SearchPage {
  actions: Action[];
  nextPageToken?: string | null;
  total: number;
  totalIsExact: boolean;
}

export interface Policy extends AgentPolicy {
  revision: number;
}

export interface PolicyChange {
  at: string;
  userId: string;
  organizationId: string | null;
  /** Null where the override was removed. */
  mutationPolicy: MutationPolicy | null;
  notes: string | null;
}

/** The pending proposals, or the newest of them. */
export interface Waiting {
  ids: string[];
  areMore: boolean;
}

export type TabMessage = { kind: "signed-in" } | { kind: "signed-out" } | ({ kind: "waiting" } & Waiting);
