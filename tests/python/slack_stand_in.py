"""Stands in for Slack: its Web API with the documented limits, and its signed requests when a button is clicked."""

import itertools
import json
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode
from uuid import uuid4

import httpx
from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from dev_gate import wait_for
from local_http import LocalServer

TOKEN, SIGNING_SECRET = "xoxb-stand-in", "0123456789abcdef0123456789abcdef"
MAX_BLOCKS, MAX_TEXT = 50, 4000
# Slack documents no limit on all blocks together, but is reported to refuse them from about 13,000 characters.
MAX_BLOCKS_JSON = 12_000


def objects(value):
    """Every JSON object in `value`, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects(item)


def texts(blocks):
    return [item for item in objects(blocks) if item.get("type") in ("plain_text", "mrkdwn")]


def refusal(body):
    """Slack's error for this message, if it has one."""
    blocks, text = body.get("blocks", []), body.get("text", "")
    if not blocks and not text:
        return "no_text"
    if len(text) > MAX_TEXT:
        return "msg_too_long"
    if len(json.dumps(blocks, ensure_ascii=False)) > MAX_BLOCKS_JSON:
        return "msg_blocks_too_long"
    parsed = Block.parse_all(blocks)
    ids = [item[key] for item in objects(blocks) for key in ("block_id", "action_id") if key in item]
    lengths_fit = all(1 <= len(item["text"]) <= 3000 for item in texts(blocks))
    if len(blocks) > MAX_BLOCKS or None in parsed or len(set(ids)) < len(ids) or not lengths_fit:
        return "invalid_blocks"
    try:
        # The SDK checks each block's and element's own limits as it serializes them.
        for block in parsed:
            block.to_dict()
    except SlackObjectFormationError:
        return "invalid_blocks"
    return None


@dataclass
class Message:
    channel: str
    ts: str
    # The body of the post, and then of each update.
    versions: list
    replies: list = field(default_factory=list)

    @property
    def buttons(self):
        return {item["action_id"]: item for item in objects(self.versions[-1]) if item.get("type") == "button"}

    @property
    def text(self):
        return "\n".join(item["text"] for item in texts(self.versions[-1]["blocks"]))


@dataclass
class Click:
    status: int
    # What the gate sends to the click's response_url.
    answers: list

    def refusal(self):
        assert self.status == 200
        (answer,) = wait_for(lambda: self.answers)
        assert answer["response_type"] == "ephemeral"
        assert refusal(answer) is None
        assert not answer.get("replace_original")
        return "\n".join(item["text"] for item in texts(answer["blocks"]))


class Slack(LocalServer):
    def __init__(self):
        super().__init__()
        self.api_url = f"{self.origin}/api"
        self.messages, self.refused, self.answers = {}, [], {}
        # Each of these is the answer to one of the next calls.
        self.failures = []
        self.numbers = itertools.count()

    def answer(self, path, headers, body):
        if path in self.answers:
            self.answers[path].append(json.loads(body))
            return 200, {}, b"ok"
        if self.failures:
            return self.failures.pop(0)
        if headers["authorization"] != f"Bearer {TOKEN}":
            result = {"error": "invalid_auth"}
        else:
            result = self.call(path.removeprefix("/api/"), json.loads(body or "{}"))
        if "error" in result:
            self.refused.append((result["error"], body))
        return 200, {"content-type": "application/json"}, json.dumps({"ok": "error" not in result} | result).encode()

    def call(self, method, body):
        if method == "auth.test":
            return {}
        if method not in ("chat.postMessage", "chat.update"):
            return {"error": "unknown_method"}
        if error := refusal(body):
            return {"error": error}
        channel, ts = body["channel"], body.get("ts", f"1700000000.{next(self.numbers):06}")
        if method == "chat.update":
            if (channel, ts) not in self.messages:
                return {"error": "message_not_found"}
            versions = self.messages[channel, ts].versions
            # An update without blocks keeps the old ones, buttons and all.
            versions.append({"blocks": versions[-1]["blocks"]} | body)
        elif "thread_ts" in body:
            self.messages[channel, body["thread_ts"]].replies.append(body)
        else:
            self.messages[channel, ts] = Message(channel, ts, [body])
        return {"channel": channel, "ts": ts}

    def about(self, id, channel):
        """The messages in a channel that link to this action or batch."""
        assert not self.refused
        messages = list(self.messages.values())
        return [each for each in messages if each.channel == channel and id in json.dumps(each.versions[0])]

    def wait(self, id, channel):
        return wait_for(lambda: self.about(id, channel))[0]

    def click(self, url, button, user, *, age=0, secret=SIGNING_SECRET, alter=lambda body: body):
        """Sends the click as Slack would have `age` seconds ago. `alter` changes the body after it is signed."""
        path = f"/actions/{uuid4()}"
        self.answers[path] = []
        payload = {
            "type": "block_actions",
            "team": {"id": "T0001", "domain": "example"},
            "user": {"id": user, "username": "someone", "team_id": "T0001"},
            "response_url": self.origin + path,
            "actions": [{key: value for key, value in button.items() if key != "url"} | {"block_id": "b"}],
        }
        body, timestamp = urlencode({"payload": json.dumps(payload)}), str(int(time.time()) - age)
        headers = {
            "content-type": "application/x-www-form-urlencoded",
            "x-slack-request-timestamp": timestamp,
            "x-slack-signature": SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body),
        }
        return Click(httpx.post(url, content=alter(body), headers=headers, timeout=60).status_code, self.answers[path])
