"""The inbox's sessions, kept on execution's role. The browser tests have a real OpenID provider."""

import base64
import hmac
import json
import time

import httpx
from stack import new_stack, wait_for

from local_http import LocalServer, serving

CONFIG = """
[sign_in]
issuer = "{origin}"
client_id = "inbox"

[issuers.staff]
kind = "person"
issuer = "{origin}"
audience = "inbox"
secret_env = "PERSON_TOKEN_SECRET"
"""


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class Provider(LocalServer):
    """Redeems any code or refresh token."""

    def __init__(self, secret):
        super().__init__()
        self.secret, self.claims = secret.encode(), {"sub": "you", "tenant": "acme", "features": ["*"]}

    def answer(self, path, headers, body):
        claims = self.claims | {"iss": self.origin, "aud": "inbox", "exp": int(time.time()) + 3600}
        signed = b".".join(encoded(json.dumps(part).encode()) for part in [{"alg": "HS256", "typ": "JWT"}, claims])
        token = (signed + b"." + encoded(hmac.digest(self.secret, signed, "sha256"))).decode()
        if path == "/token":
            answer = {"token_type": "Bearer", "access_token": "a", "refresh_token": "r", "id_token": token}
        else:
            answer = {"issuer": self.origin, "authorization_endpoint": self.origin}
            answer["token_endpoint"] = f"{self.origin}/token"
        return 200, {"content-type": "application/json"}, json.dumps(answer).encode()


def test_a_session_is_kept_renewed_and_ended():
    with new_stack() as stack, serving(Provider(stack.variables["PERSON_TOKEN_SECRET"])) as provider:
        with (stack.folder / "etc/countersign/countersign.toml").open("a") as config:
            config.write(CONFIG.format(origin=provider.origin))
        stack.up("gateway")
        origin = stack.local("http://gateway:7400")
        browser = httpx.Client(base_url=origin, headers={"origin": origin}, trust_env=False, timeout=60)

        asked = httpx.URL(browser.get("/auth/login").headers["location"]).params
        provider.claims["nonce"] = asked["nonce"]
        browser.get("/auth/callback", params={"code": "c", "state": asked["state"]})
        assert browser.get("/api/ai/me").json()["userId"] == "you"

        provider.claims["org"] = "renewed"
        stack.sql("UPDATE ai_sessions SET renew_at = now()")
        wait_for(lambda: browser.get("/api/ai/me").json().get("organizationId") == "renewed")

        cookie = f"countersign_session={browser.cookies['countersign_session']}"
        assert not browser.post("/auth/logout").is_error
        assert browser.get("/api/ai/me", headers={"cookie": cookie}).status_code == 401
        assert stack.sql("SELECT FROM ai_sessions") == []
