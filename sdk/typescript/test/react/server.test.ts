// On a server. tests/browser/specs/react.js has hydration and all that is live.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "@countersign/sdk";
import * as react from "@countersign/sdk/react";
import { createElement, type ReactNode, StrictMode } from "react";
import { renderToString } from "react-dom/server";

const { ActionCard, CountersignProvider, useAction, useClient, useDomainEvents, usePendingActions } = react;

function render(child: ReactNode) {
  const getToken = () => assert.fail("a server asked for the person's token");
  const provider = createElement(CountersignProvider, { url: "https://gate.example.com", getToken }, child);
  return renderToString(createElement(StrictMode, null, provider));
}

test("a card renders its fallback on a server, however it is named", () => {
  for (const target of [{ actionId: "a" }, { batchId: "b" }, { conversationId: "c", callId: "d" }]) {
    const html = render(createElement(ActionCard, { ...target, className: "card", fallback: "Loading" }));
    assert.equal(html, '<div class="card">Loading</div>');
  }
});

test("the hooks give nothing yet on a server", () => {
  function Page() {
    assert.deepEqual(useAction({ actionId: "a" }), { action: undefined, error: undefined });
    assert.deepEqual(usePendingActions(), { actions: undefined, hasMore: false, error: undefined });
    assert.ok(useClient() instanceof Client);
    useDomainEvents(() => assert.fail("a server heard an event"));
    return "rendered";
  }
  assert.equal(render(createElement(Page)), "rendered");
});

test("a gate on the page's own origin renders on a server, where only a request is refused", async () => {
  for (const url of ["", "/gate"]) {
    assert.equal(renderToString(createElement(CountersignProvider, { url, getToken: () => "" }, "page")), "page");
    await assert.rejects(new Client({ url }).me(), /not an http\(s\) URL/);
  }
});

test("a card without a provider says what it lacks", () => {
  assert.throws(() => renderToString(createElement(ActionCard, { actionId: "a" })), /<CountersignProvider>/);
});
