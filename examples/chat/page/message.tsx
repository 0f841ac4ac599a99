import { cardOf } from "@countersign/sdk";
import { ActionCard } from "@countersign/sdk/react";
import { type ChatAddToolApproveResponseFunction as Answer, isToolUIPart, type UIMessage } from "ai";
import { useEffect, useState } from "react";

type Part = UIMessage["parts"][number];

/** The writes of one turn are a batch, and share a card. */
function cardIdOf(part: Part) {
  const card = cardOf(part);
  return card?.batchId ?? card?.actionId;
}

export function Message({ message: { role, parts }, answer }: { message: UIMessage; answer: Answer }) {
  return parts.map((part, index) => {
    if (part.type === "text") {
      return (
        <p key={index} className={role}>
          {part.text}
        </p>
      );
    }
    const card = cardOf(part);
    const calls = parts.filter((other) => cardIdOf(other) === cardIdOf(part));
    return card && part === calls[0] && <Approval key={index} actionId={card.actionId} calls={calls} answer={answer} />;
  });
}

function Approval({ actionId, calls, answer }: { actionId: string; calls: Part[]; answer: Answer }) {
  // The card reports a decision wherever it was made, also one from before this page was opened.
  const [isDecided, setDecided] = useState(false);
  const unanswered = calls.filter(isToolUIPart).find((call) => call.state === "approval-requested")?.approval.id;

  // Also after a refusal: `approved` only tells the server to ask the gate how it went.
  useEffect(() => {
    if (isDecided && unanswered) void answer({ id: unanswered, approved: true });
  }, [isDecided, unanswered, answer]);

  return <ActionCard actionId={actionId} onApproved={() => setDecided(true)} onOutcome={() => setDecided(true)} />;
}
