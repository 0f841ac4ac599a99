import { useInsertionEffect, useRef } from "react";

/** For a callback that an effect calls later, so that a new one on each render doesn't restart the effect. */
export function useLatest<T>(value: T): { readonly current: T } {
  const ref = useRef(value);
  // It runs before any other effect, and unlike a layout effect it draws no warning from React 18 on a server.
  useInsertionEffect(() => {
    ref.current = value;
  });
  return ref;
}
