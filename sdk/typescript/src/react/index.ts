"use client";

export { ActionCard, type ActionCardProps, type CardOutcome, type CardSubject } from "./card.tsx";
export { type ActionRef, useAction, useDomainEvents, usePendingActions } from "./hooks.ts";
export { CountersignProvider, type CountersignProviderProps, useClient } from "./provider.tsx";
