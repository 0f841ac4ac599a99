import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useEffect } from "react";

import { type SavedChat, saveChat } from "./history.ts";
import { Message } from "./message.tsx";
import { fetchAs, type Session } from "./session.tsx";

const SUGGESTION = "Set the price of product 1 to 35 and the stock of product 2 to 40";
const RETRY_MS = 2000;

export function Chat({ session, saved }: { session: Session; saved: SavedChat }) {
  const { id, messages, status, error, sendMessage, addToolApprovalResponse } = useChat({
    ...saved,
    transport: new DefaultChatTransport({ fetch: (url, init) => fetchAs(session, url, init) }),
  });
  const isIdle = status === "ready" || status === "error";
  const isAnswered = lastAssistantMessageIsCompleteWithApprovalResponses({ messages });
  // Not "approval-responded": a call whose tool has gone stays so, though the model has heard of it.
  const isAsking = messages.at(-1)?.parts.some((part) => isToolUIPart(part) && part.state === "approval-requested");
  const isPaused = isAsking || isAnswered;
  const mayResume = isIdle && isAnswered;

  useEffect(() => {
    if (isIdle) saveChat(session, { id, messages });
  }, [session, id, messages, isIdle]);

  // Unlike `sendAutomaticallyWhen`, this also resumes after a reload, and keeps trying while the server is down.
  useEffect(() => {
    if (!mayResume) return;
    const timer = setTimeout(() => void sendMessage(), error ? RETRY_MS : 0);
    return () => clearTimeout(timer);
  }, [mayResume, error, sendMessage]);

  return (
    <main>
      <div className="scroller">
        <div role="log" aria-label="Messages">
          {messages.length === 0 && <p className="hint">Ask for a change. Nothing is written until you confirm it.</p>}
          {messages.map((message) => (
            <Message key={message.id} message={message} answer={addToolApprovalResponse} />
          ))}
        </div>
      </div>
      {error && (
        <p role="alert">
          The assistant didn't answer.{" "}
          {mayResume ? "Trying again…" : <button onClick={() => void sendMessage()}>Try again</button>}
        </p>
      )}
      <form action={(form) => void sendMessage({ text: String(form.get("text")) })}>
        <input
          name="text"
          aria-label="Message"
          defaultValue={messages.length === 0 ? SUGGESTION : ""}
          placeholder={isPaused ? "Confirm or cancel the card first" : "Ask for a change"}
          required
        />
        {/* The AI SDK drops an unanswered call on a new message, so the model would never hear of it. */}
        <button className="primary" disabled={!isIdle || isPaused}>
          Send
        </button>
      </form>
    </main>
  );
}
