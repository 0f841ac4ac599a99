// The HTTP API of fixture/contacts.yaml. It keeps its contacts in memory, and notes each write that it gets.

import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";

export const API_TOKEN = "contacts-secret";

const contacts = new Map();
const writes = [];
let lastId = 1041;

const keyOf = (tenant, id) => `${tenant}/${id}`;
const etagOf = (contact) => `"${createHash("sha256").update(JSON.stringify(contact)).digest("hex").slice(0, 8)}"`;

/** Answers the stored contact itself, so that a test can change it behind the gate's back. */
export function addContact({ tenant }, fields) {
  const contact = { id: ++lastId, name: "Ada Byron", email: "ada@example.com", phone: null, tier: "silver", ...fields };
  contacts.set(keyOf(tenant, contact.id), contact);
  return contact;
}

export function contactOf({ tenant }, id) {
  return contacts.get(keyOf(tenant, id));
}

export function writesOf({ tenant }) {
  return writes.filter(({ headers }) => headers["x-tenant"] === tenant);
}

export function stageContactUpdate(shop, { id } = addContact(shop)) {
  return shop.stage("contacts.update", { path: { id }, body: { email: "ada.byron@example.com", tier: "gold" } });
}

/** A plan's steps that create a contact, and then update it by its new id. */
export function contactSteps() {
  const bindings = [{ pointer: "/path/id", fromCallId: "a", resultPointer: "/recordId" }];
  return [
    { callId: "a", toolName: "contacts.create", input: { body: { name: "Ben Okri" } } },
    { callId: "b", toolName: "contacts.update", input: { path: {}, body: { tier: "gold" } }, bindings },
  ];
}

export async function contactsApi(request, response) {
  const { method, url: target, headers } = request;
  const write = { method, target, headers, body: await text(request) };
  if (method !== "GET") writes.push(write);
  const [status, body] = headers.authorization === `Bearer ${API_TOKEN}` ? answer(write) : [401];
  response.writeHead(status, { "content-type": "application/json", ...(body?.id && { etag: etagOf(body) }) });
  response.end(JSON.stringify(body));
}

function answer({ method, target, headers, body }) {
  const [, collection, id, verb] = target.split("?")[0].split("/");
  const notAnAddress = [422, { error: "<b>That</b> is not an address" }];
  if (collection === "messages") return new URLSearchParams(body).get("to")?.includes("@") ? [202, {}] : notAnAddress;

  const shop = { tenant: headers["x-tenant"] };
  const [contact, fields] = [contactOf(shop, id), JSON.parse(body || "{}")];
  if (fields.email?.includes("@") === false) return notAnAddress;
  if (!id) return [201, addContact(shop, fields)];
  if (!contact) return method === "PUT" ? [201, addContact(shop, { ...fields, id })] : [404];
  if (method === "GET") return [200, contact];
  if (headers["if-match"] && headers["if-match"] !== etagOf(contact)) return [412];
  if (method === "DELETE") return contacts.delete(keyOf(shop.tenant, id)) && [204];
  const cleared = method === "PUT" && { name: null, email: null, phone: null, tier: "standard" };
  return [200, Object.assign(contact, cleared, verb ? { archived: true } : fields)];
}
