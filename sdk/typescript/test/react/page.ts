// Uses every binding. tests/browser/specs/react.js renders it in Node, and hydrates it in a browser.

import { ActionCard, type ActionCardProps, CountersignProvider } from "@countersign/sdk/react";
import { useAction, useDomainEvents, usePendingActions } from "@countersign/sdk/react";
import { createElement as h, StrictMode, useState } from "react";
import { hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";

interface Props {
  url: string;
  token: string;
  cards: ActionCardProps[];
}

function Page({ cards }: Props) {
  const [heard, setHeard] = useState<string[]>([]);
  const hear = (line: string) => setHeard((earlier) => [...earlier, line]);
  const { action, error } = useAction({ conversationId: "chat", callId: "first" });
  const { actions } = usePendingActions();
  useDomainEvents(({ events }) => hear(`events ${events.map(({ subject }) => subject).join()}`));
  const callbacks = {
    onApproved: () => hear("approved"),
    onOutcome: ({ status }) => hear(status),
    onFollow: () => hear("followed"),
  } satisfies Partial<ActionCardProps>;
  return h(
    "main",
    null,
    h("p", { id: "action" }, action ? `${action.id} ${action.status}` : error?.name),
    h("p", { id: "pending" }, actions?.length),
    h("p", { id: "heard" }, heard.toSorted().join("; ")),
    cards.map((card, key) => h(ActionCard, { ...card, ...callbacks, key, fallback: "No card yet" })),
  );
}

function app(props: Props) {
  const { url, token } = props;
  return h(StrictMode, null, h(CountersignProvider, { key: token, url, getToken: () => token }, h(Page, props)));
}

export function render(props: Props) {
  return renderToString(app(props));
}

/** Answers with a function that renders it again. */
export function hydrate(container: Element, props: Props) {
  const root = hydrateRoot(container, app(props));
  return (changes: Partial<Props>) => root.render(app({ ...props, ...changes }));
}
