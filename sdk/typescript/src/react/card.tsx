import { createElement, type CSSProperties, type ReactNode, useEffect, useRef } from "react";

import { useFirstFound } from "./hooks.ts";
import { useLatest } from "./latest.ts";
import { useGate } from "./provider.tsx";

/** What a card's event is about. */
export type CardSubject = { pendingActionId: string; batchId?: never } | { pendingActionId?: never; batchId: string };

export type CardOutcome = CardSubject & {
  status: "confirmed" | "failed" | "cancelled" | "expired";
  ok: boolean;
  modelMessage: string;
};

type Target =
  | { actionId: string; batchId?: never; conversationId?: never; callId?: never }
  | { actionId?: never; batchId: string; conversationId?: never; callId?: never }
  | { actionId?: never; batchId?: never; conversationId: string; callId: string };

export type ActionCardProps = Target & {
  /** Shows one part of the card, in place of all of it. */
  part?: "diff" | "confirmation" | "result";
  /** Stays on this action even if another has superseded it. */
  noFollow?: boolean;
  /** It is approved, and waits for the agent's runtime. */
  onApproved?: (subject: CardSubject) => void;
  /** It has ended, whoever decided it and wherever. */
  onOutcome?: (outcome: CardOutcome) => void;
  /** The card has turned to a successor, a refresh or an undo. */
  onFollow?: (subject: CardSubject) => void;
  /** Shown on a server, while the cards load, and until the call has been staged. */
  fallback?: ReactNode;
  className?: string;
  style?: CSSProperties;
};

const ELEMENTS = { diff: "field-diff-card", confirmation: "confirmation-card", result: "mutation-result-card" };
const CALLBACKS = {
  "countersign-approved": "onApproved",
  "countersign-outcome": "onOutcome",
  "countersign-follow": "onFollow",
} as const;

/** The gate's card for an action, a batch, or a call of a conversation. */
export function ActionCard(props: ActionCardProps) {
  const { batchId, part, noFollow, fallback, className, style } = props;
  const { live } = useGate();
  const found = useFirstFound(props.conversationId, props.callId);
  const actionId = props.actionId ?? found.value;
  const frame = useRef<HTMLDivElement>(null);
  const latest = useLatest(props);

  useEffect(() => {
    const stop = new AbortController();
    for (const [type, name] of Object.entries(CALLBACKS)) {
      const listener = (event: Event) => latest.current[name]?.((event as CustomEvent).detail);
      frame.current?.addEventListener(type, listener, { signal: stop.signal });
    }
    return () => stop.abort();
  }, [latest]);

  let content = found.error ? <p role="alert">Countersign: {found.error.message}</p> : fallback;
  // An element that came before `configure` would ask the gate with no token.
  if (live && (actionId || batchId)) {
    content = createElement(part ? ELEMENTS[part] : "mutation-preview-card", {
      key: [actionId, batchId, noFollow].join(),
      "action-id": actionId,
      "batch-id": batchId,
      "no-follow": noFollow ? "" : undefined,
    });
  }
  return (
    <div ref={frame} className={className} style={style}>
      {content}
    </div>
  );
}
