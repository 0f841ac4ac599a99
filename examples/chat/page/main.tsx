import { CountersignProvider } from "@countersign/sdk/react";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

import { Chat } from "./chat.tsx";
import { newChat, savedChat } from "./history.ts";
import { Products } from "./products.tsx";
import { type Session, savedSession, SignIn, signOut } from "./session.tsx";

function App({ saved }: { saved?: Session }) {
  const [session, setSession] = useState(saved);
  return session ? <Shop session={session} /> : <SignIn onSignIn={setSession} />;
}

function Shop({ session }: { session: Session }) {
  const [chat, setChat] = useState(() => savedChat(session));
  return (
    <CountersignProvider url={session.gateUrl} getToken={() => session.token}>
      <header>
        <h1>Shop assistant</h1>
        <button onClick={() => setChat(newChat())}>New chat</button>
        <button onClick={signOut}>Sign out</button>
      </header>
      <Products session={session} />
      <Chat key={chat.id} session={session} saved={chat} />
    </CountersignProvider>
  );
}

createRoot(document.getElementById("app")!).render(
  <StrictMode>
    <App saved={await savedSession()} />
  </StrictMode>,
);
