// The AI SDK tells calls apart by their ids, which some models repeat or leave empty.

interface Part {
  type: string;
  id?: string;
  toolCallId?: string;
  providerExecuted?: boolean;
}

/** For one turn: gives each part back, with a new id if its call needs one. An earlier call may yet be answered. */
export function withDistinctIds(earlier: string[]): <P extends Part>(part: P) => P {
  const used = new Set(["", ...earlier]);
  /** By the model's id: the calls whose input is streaming, oldest first. */
  const begun = new Map<string, string[]>();

  function distinct(wanted: string) {
    const id = used.has(wanted) ? `call_${crypto.randomUUID().replaceAll("-", "")}` : wanted;
    used.add(id);
    return id;
  }

  return (part) => {
    if (part.providerExecuted) return part;
    const id = part.toolCallId ?? part.id ?? "";
    const streaming = begun.get(id) ?? [];
    if (part.type === "tool-call") return { ...part, toolCallId: streaming.shift() ?? distinct(id) };
    if (part.type === "tool-input-start") begun.set(id, [...streaming, distinct(id)]);
    return part.type.startsWith("tool-input-") ? { ...part, id: begun.get(id)?.at(-1) ?? id } : part;
  };
}
