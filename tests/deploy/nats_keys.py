"""NATS's keys, JWTs and .creds files, as `nsc` makes them."""

import base64
import binascii
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
NO_LIMITS = dict.fromkeys(["subs", "data", "payload"], -1)


def encoded(data):
    return base64.b32encode(data + binascii.crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class Key:
    def __init__(self, kind):
        """`kind` is O for an operator, A for an account and U for a user."""
        self.private, prefix = Ed25519PrivateKey.generate(), ALPHABET.index(kind) << 3
        self.public = encoded(bytes([prefix]) + self.private.public_key().public_bytes_raw())
        seed_prefix = bytes([ALPHABET.index("S") << 3 | prefix >> 5, (prefix & 31) << 3])
        self.seed = encoded(seed_prefix + self.private.private_bytes_raw())

    def sign(self, subject, **nats):
        claims = {"iss": self.public, "sub": subject.public, "iat": 1, "nats": nats | {"version": 2}}
        parts = [{"typ": "JWT", "alg": "ed25519-nkey"}, claims]
        signed = b".".join(base64url(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + base64url(self.private.sign(signed))).decode()


def credentials(account):
    """The .creds file of a new user."""
    user = Key("U")
    return f"""-----BEGIN NATS USER JWT-----
{account.sign(user, type="user", **NO_LIMITS)}
------END NATS USER JWT------

************************* IMPORTANT *************************
NKEY Seed printed below can be used to sign and prove identity.

-----BEGIN USER NKEY SEED-----
{user.seed}
------END USER NKEY SEED------
"""


def operator_mode(account):
    """A server's settings, under which the account has JetStream."""
    operator, system = Key("O"), Key("A")
    limits = NO_LIMITS | {"conn": -1, "disk_storage": -1, "mem_storage": -1, "streams": -1, "consumer": -1}
    accounts = {
        system.public: operator.sign(system, type="account"),
        account.public: operator.sign(account, type="account", limits=limits),
    }
    return f"""
        operator: {operator.sign(operator, type="operator")}
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload: {json.dumps(accounts)}
    """
