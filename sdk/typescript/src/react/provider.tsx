import { createContext, type ReactNode, useContext, useEffect, useMemo, useState } from "react";

import { Client } from "../client.ts";
import { keepTrying, loadCards, SharingClient } from "./gate.ts";
import { useLatest } from "./latest.ts";

export interface CountersignProviderProps {
  /** The gateway. Its `allowed_origins` must have the page's origin. */
  url: string;
  /** Gives the person's token, never the agent's. It is asked before each request, and never on a server. */
  getToken: () => string | Promise<string>;
  children?: ReactNode;
}

interface Gate {
  client: Client;
  /** Set once the cards are loaded and configured. */
  live?: SharingClient;
  error?: Error;
}

const GateContext = createContext<Gate | undefined>(undefined);

/** One to a page. Give it the person's id as its `key`, so that nothing of one person's is shown to the next. */
export function CountersignProvider({ url, getToken, children }: CountersignProviderProps) {
  const latest = useLatest(getToken);
  const options = useMemo(() => ({ url, token: () => latest.current() }), [url, latest]);
  const client = useMemo(() => new Client(options), [options]);
  const [loaded, setLoaded] = useState<Gate>();

  useEffect(() => {
    const stop = new AbortController();
    const load = async () => {
      const cards = await loadCards(options.url);
      if (stop.signal.aborted) return;
      cards.configure({ getToken: options.token });
      setLoaded({ client, live: new SharingClient(options, cards) });
    };
    void keepTrying(stop.signal, load, (error) => setLoaded({ client, error }));
    return () => stop.abort();
  }, [options, client]);

  const gate = useMemo(() => (loaded?.client === client ? loaded : { client }), [loaded, client]);
  return <GateContext.Provider value={gate}>{children}</GateContext.Provider>;
}

export function useGate(): Gate {
  const gate = useContext(GateContext);
  if (!gate) throw new TypeError("Countersign's cards and hooks need a <CountersignProvider> above them");
  return gate;
}

/** A client with the person's token, for buttons of your own. */
export function useClient(): Client {
  return useGate().client;
}
