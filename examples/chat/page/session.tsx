// Stands in for your app's sign-in. The page only ever holds the person's token.

import { useActionState } from "react";

export interface Session {
  token: string;
  tenantId: string;
  userId: string;
  gateUrl: string;
}

async function signIn(token: string): Promise<Session> {
  const response = await fetch("/api/session", { headers: { authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(await response.text());
  sessionStorage.setItem("token", token);
  return { ...(await response.json()), token };
}

export async function savedSession() {
  const token = sessionStorage.getItem("token");
  return token ? signIn(token).catch(() => undefined) : undefined;
}

export function signOut() {
  sessionStorage.removeItem("token");
  location.reload();
}

/** Calls the app's server. If the token has expired, the page asks for a new one. */
export async function fetchAs({ token }: Session, url: RequestInfo | URL, init?: RequestInit) {
  const headers = new Headers(init?.headers);
  headers.set("authorization", `Bearer ${token}`);
  const response = await fetch(url, { ...init, headers });
  if (response.status === 401) signOut();
  return response;
}

export function SignIn({ onSignIn }: { onSignIn: (session: Session) => void }) {
  const [problem, submit] = useActionState(async (_earlier: string | undefined, form: FormData) => {
    try {
      onSignIn(await signIn(String(form.get("token")).trim()));
    } catch (error) {
      return (error as Error).message;
    }
  }, undefined);

  return (
    <form className="sign-in" action={submit}>
      <h1>Shop assistant</h1>
      <p>
        Paste what this prints: <code>countersign token person --tenant acme --user you</code>
      </p>
      <input name="token" aria-label="Your token" placeholder="Your token" type="password" required />
      <button className="primary">Sign in</button>
      {problem && <p role="alert">Not signed in: {problem}</p>}
    </form>
  );
}
