// The browser keeps each person's chat. What became of a write isn't kept: its card asks the gate.

import { generateId, type UIMessage } from "ai";

import type { Session } from "./session.tsx";

export interface SavedChat {
  id: string;
  messages: UIMessage[];
}

const keyOf = ({ tenantId, userId }: Session) => JSON.stringify(["chat", tenantId, userId]);

export function newChat(): SavedChat {
  return { id: generateId(), messages: [] };
}

export function savedChat(session: Session): SavedChat {
  return JSON.parse(localStorage.getItem(keyOf(session)) ?? "null") ?? newChat();
}

export function saveChat(session: Session, chat: SavedChat) {
  localStorage.setItem(keyOf(session), JSON.stringify(chat));
}
