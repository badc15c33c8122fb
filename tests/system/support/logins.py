"""The ways in which a NATS server lets its clients in, with keys and certificates made anew."""

import base64
import binascii
import json
import os
import subprocess

import pytest


class Key:
    def __init__(self, kind):
        """`kind` is the letter that its public form begins with."""
        ed25519 = pytest.importorskip("cryptography.hazmat.primitives.asymmetric.ed25519")
        forms = pytest.importorskip("cryptography.hazmat.primitives.serialization")
        secret, number = os.urandom(32), ord(kind) - ord("A")
        self.private = ed25519.Ed25519PrivateKey.from_private_bytes(secret)
        public = self.private.public_key().public_bytes(forms.Encoding.Raw, forms.PublicFormat.Raw)
        self.name = self.spell(bytes([number << 3]) + public)
        self.seed = self.spell(
            ((ord("S") - ord("A")) << 11 | number << 6).to_bytes(2, "big") + secret
        )

    @staticmethod
    def spell(key):
        return (
            base64.b32encode(key + binascii.crc_hqx(key, 0).to_bytes(2, "little"))
            .decode()
            .rstrip("=")
        )

    def vouch_for(self, other, **claims):
        def part(data):
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        head = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.name, "sub": other.name, "nats": {"version": 2, **claims}}
        text = ".".join(part(json.dumps(each).encode()) for each in (head, body))
        return f"{text}.{part(self.private.sign(text.encode()))}"


def with_credentials(folder):
    operator, system, account, user = map(Key, "OAAU")
    free = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = free | dict.fromkeys(["conn", "disk_storage", "streams", "consumer"], -1)
    accounts = {
        system.name: operator.vouch_for(system, type="account"),
        account.name: operator.vouch_for(account, type="account", limits=limits),
    }
    blocks = {
        "NATS USER JWT": account.vouch_for(user, type="user", **free),
        "USER NKEY SEED": user.seed,
    }
    (folder / "me.creds").write_text(
        "".join(
            f"-----BEGIN {name}-----\n{text}\n------END {name}------\n"
            for name, text in blocks.items()
        )
    )
    settings = [
        f"operator: {operator.vouch_for(operator, type='operator')}",
        f"system_account: {system.name}",
        f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}",
    ]
    return "\n".join(settings), {"credentials": f"{folder}/me.creds"}


def certify(folder, name, *more):
    files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    subprocess.run(
        ["openssl", "req", "-x509", *key, *files, "-subj", f"/CN={name}", *more], check=True
    )


def way_in(kind, folder):
    """The server's settings, and the client's login."""
    if kind == "password":
        return "authorization {user: me, password: sesame}", {"user": "me", "password": "sesame"}
    if kind == "token":
        return "authorization {token: sesame}", {"token": "sesame"}
    if kind == "credentials":
        return with_credentials(folder)
    if kind == "nkey":
        user = Key("U")
        (folder / "seed").write_text(user.seed + "\n")
        return f"authorization {{users: [{{nkey: {user.name}}}]}}", {
            "nkey": user.name,
            "seed": f"{folder}/seed",
        }
    certify(folder, "ca")
    signed = ["-CA", folder / "ca.pem", "-CAkey", folder / "ca.key"]
    for name in ("server", "me"):
        certify(folder, name, *signed, "-addext", "subjectAltName=DNS:localhost")
    names = {"cert": "server.pem", "key": "server.key", "ca": "ca.pem"}
    files = ", ".join(f'{key}_file: "{folder}/{name}"' for key, name in names.items())
    return f"tls {{{files}, verify: true}}", {
        key: f"{folder}/{name}"
        for key, name in (("ca", "ca.pem"), ("certificate", "me.pem"), ("key", "me.key"))
    }
