// The gate as it is deployed: one HTTPS address before two gateway replicas, and an OpenID provider on another site.
// It has an execution service of its own, and shares the stack's database, where the tests stage their actions.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { request as forward } from "node:http";
import { get } from "node:https";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { CLIENT_ID, CLIENT_SECRET, openIdProvider } from "./open-id.js";
import { freeAddress, listen } from "./servers.js";
import { logIn } from "./shop.js";
import { BINARY, stack, until } from "./stack.js";

const run = promisify(execFile);

export class Deployment {
  accounts = new Map();
  /** How many requests each replica has been sent. */
  served = [0, 0];
  #stops = [];

  /** `signIn` and `issuer` are more lines for those sections. The other options are the provider's. */
  static async start(shop, { signIn = "", issuer = "", ...options } = {}) {
    const deployment = new Deployment();
    shop.cleanUps.push(() => deployment.#stop());
    await deployment.#start(shop, signIn, issuer, options);
    return deployment;
  }

  async #start(shop, signIn, issuerLines, options) {
    this.shop = shop;
    this.dir = await mkdtemp(join(stack.dir, "deployment-"));
    this.tls = await makeCertificate(this.dir);
    const [front, identity] = [await listen(this.#balance, this.tls), await listen(undefined, this.tls)];
    this.#stops.push(front.stop, identity.stop);
    this.url = front.url;
    this.identity = identity;
    const issuer = identity.url.replace("127.0.0.1", "localhost");
    const redirectUri = `${this.url}/auth/callback`;
    const { provider, handler } = openIdProvider({ issuer, redirectUri, accounts: this.accounts, ...options });
    this.provider = provider;
    identity.server.on("request", handler);
    await writeFile(join(this.dir, "countersign.toml"), stack.config + settings(issuer, signIn, issuerLines));

    this.executionUrl = await freeAddress();
    await this.startExecution();
    this.replicas = [await freeAddress(), await freeAddress()];
    await Promise.all(this.replicas.map((url) => this.#serve("gateway", url)));
  }

  async startExecution() {
    this.stopExecution = await this.#serve("execution", this.executionUrl);
  }

  /** A page in a browser of its own, which takes the test's certificate. */
  newPage() {
    return this.shop.newPage({ baseURL: this.url, ignoreHTTPSErrors: true });
  }

  /** Opens `path`, and signs in at the provider as an account with these claims. */
  async logIn(path, login, claims) {
    this.accounts.set(login, claims);
    const page = await this.newPage();
    await page.goto(path);
    await logIn(page, login);
    return page;
  }

  /** Asks who is signed in, with a copy of a browser's cookies. */
  async me(cookies) {
    const headers = { cookie: cookies.map(({ name, value }) => `${name}=${value}`).join("; ") };
    const [response] = await once(get(`${this.url}/api/ai/me`, { headers, ca: this.tls.ca, agent: false }), "response");
    return { status: response.statusCode, ...JSON.parse(await text(response)) };
  }

  /** Each request goes to the other replica than the last one did. */
  #balance = (request, response) => {
    const turn = this.served[0] > this.served[1] ? 1 : 0;
    this.served[turn]++;
    const { method, headers } = request;
    const upstream = forward(this.replicas[turn] + request.url, { method, headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers);
      pipeline(answer, response, () => {});
    });
    upstream.on("error", () => response.destroy());
    response.on("close", () => upstream.destroy());
    request.pipe(upstream);
  };

  async #serve(service, url) {
    const ownVariables =
      service === "gateway"
        ? {
            SIGN_IN_SECRET: CLIENT_SECRET,
            COUNTERSIGN_EXECUTION_URL: this.executionUrl,
            // The stack's gateway passes gRPC on to these two.
            COUNTERSIGN_PREPARE_URL: stack.url,
            COUNTERSIGN_SWEEPER_URL: stack.url,
          }
        : {
            COUNTERSIGN_DATABASE_URL: stack.databaseUrl,
            BROWSER_TEST_SHOP_URL: stack.databaseUrl,
            ...(stack.natsUrl && { COUNTERSIGN_NATS_URL: stack.natsUrl }),
          };
    const env = {
      ...stack.env,
      ...ownVariables,
      COUNTERSIGN_CONFIG: join(this.dir, "countersign.toml"),
      COUNTERSIGN_PUBLIC_URL: this.url,
      SSL_CERT_FILE: join(this.dir, "ca.pem"),
    };
    const child = spawn(BINARY, ["serve", service, "--listen", new URL(url).host, "--dev-dir", stack.dir], { env });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
    const exit = once(child, "exit");
    const stop = () => child.kill() && exit;
    this.#stops.push(stop);
    await until(`${service} is ready`, () => {
      if (child.exitCode !== null) throw new Error(`${service} stopped:\n${output}`);
      return run(BINARY, ["health", url]).catch(() => false);
    });
    return stop;
  }

  #stop() {
    return Promise.all(this.#stops.map((stop) => stop()));
  }
}

async function makeCertificate(cwd) {
  const common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  const openssl = (options) => run("openssl", `${common} ${options}`.split(" "), { cwd });
  await openssl("-subj /CN=test-ca -keyout ca.key -out ca.pem");
  await openssl(
    "-subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key " +
      "-addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
  );
  const [ca, key, cert] = await Promise.all(["ca", "key", "cert"].map((name) => readFile(join(cwd, `${name}.pem`))));
  return { ca, key, cert };
}

function settings(issuer, signIn, issuerLines) {
  return `
[sign_in]
issuer = "${issuer}"
client_id = "${CLIENT_ID}"
client_secret_env = "SIGN_IN_SECRET"
${signIn}

[issuers.staff]
kind = "person"
issuer = "${issuer}"
audience = "${CLIENT_ID}"
jwks_url = "${issuer}/jwks"
${issuerLines}
`;
}
