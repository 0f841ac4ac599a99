// A real OpenID provider, `oidc-provider`, with a login form that asks only for a name.

import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export const CLIENT_ID = "countersign-inbox";
export const CLIENT_SECRET = randomUUID();

const LOGIN_FORM = `<!doctype html><form method="post"><input name="login" aria-label="Login"><button>Continue</button>`;
const CLAIMS = ["sub", "username", "tenant", "features", "groups", "updated_at", "email", "email_verified", "hd"];
const LIFETIME = 600;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

/**
 * `accounts` maps each login to the claims of its ID token. The first ID tokens live as many seconds as `lifetimes`
 * lists. A refresh token works once, and using it again revokes the sign-in.
 */
export function openIdProvider({ issuer, redirectUri, accounts, lifetimes = [], secondAudience }) {
  const client = { client_id: CLIENT_ID, client_secret: CLIENT_SECRET, redirect_uris: [redirectUri] };
  const provider = new Provider(issuer, {
    clients: [{ ...client, grant_types: ["authorization_code", "refresh_token"] }],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomUUID()] },
    pkce: { required: () => true },
    claims: { openid: CLAIMS },
    features: { devInteractions: { enabled: false } },
    rotateRefreshToken: true,
    ttl: {
      ...Object.fromEntries(
        ["AccessToken", "Grant", "Interaction", "RefreshToken", "Session"].map((kind) => [kind, LIFETIME]),
      ),
      IdToken: () => lifetimes.shift() ?? LIFETIME,
    },
    findAccount: (_, sub) => accounts.has(sub) && { accountId: sub, claims: () => ({ sub, ...accounts.get(sub) }) },
  });
  provider.use(async (context, next) => {
    await next();
    if (secondAudience && context.body?.id_token)
      context.body.id_token = alsoFor(secondAudience, context.body.id_token);
  });

  // Made late, so that it has the middleware that a test adds.
  let protocol;
  const handler = (request, response) =>
    request.url.startsWith("/interaction/")
      ? logIn(provider, accounts, request, response)
      : (protocol ??= provider.callback())(request, response);
  return { provider, handler };
}

async function logIn(provider, accounts, request, response) {
  if (request.method === "GET") return response.writeHead(200, { "content-type": "text/html" }).end(LOGIN_FORM);
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!accounts.has(accountId)) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: CLIENT_ID });
  grant.addOIDCScope((await provider.interactionDetails(request, response)).params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

/** oidc-provider has no setting for an ID token's audiences, so its token is signed again with its key. */
function alsoFor(audience, token) {
  const [header, payload] = token.split(".");
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), aud: [audience, CLIENT_ID], azp: CLIENT_ID };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}
