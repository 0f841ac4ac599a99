// A real OAuth server, `oidc-provider`, with dynamic registration. It signs in "ann" without asking.
// Arguments: its port, and the one resource for which it issues tokens.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../browser/", import.meta.url));
const { default: Provider, errors } = await import(require.resolve("oidc-provider"));

const [port, resource] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  scopes: ["openid", "offline_access", "tools"],
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo(_, asked) {
        if (asked !== resource) throw new errors.InvalidTarget(`${asked} is not ${resource}`);
        return { scope: "tools", accessTokenFormat: "jwt" };
      },
    },
  },
});
const protocol = provider.callback();

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "ann", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(resource, "tools");
  const result = { login: { accountId: "ann" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

createServer((request, response) => (request.url.startsWith("/interaction/") ? signIn : protocol)(request, response)).listen(
  Number(port),
  "127.0.0.1",
  () => console.log(port),
);
