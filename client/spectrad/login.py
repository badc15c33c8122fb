"""How a reader logs in to a NATS broker."""

import base64
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from .connection import Message

File = str | PathLike[str]


@dataclass(frozen=True)
class Login:
    """What a broker asks of its clients. The keys are those of the daemon's configuration."""

    user: str | None = None
    password: str | None = None
    token: str | None = None
    nkey: str | None = None
    seed: File | None = None
    credentials: File | None = None
    ca: File | None = None
    certificate: File | None = None
    key: File | None = None

    def fields(self, nonce: str) -> Message:
        """The keys by which NATS's CONNECT message logs in, with the server's nonce signed."""
        fields = {"user": self.user, "pass": self.password, "auth_token": self.token}
        if path := self.credentials or self.seed:
            import nkeys  # type: ignore[import-untyped]  # It comes with the extra "nats".

            signature = nkeys.from_seed(read_seed(path).encode()).sign(nonce.encode())
            jwt = re.search(r"eyJ[\w.-]+", Path(path).read_text())
            fields |= {
                "nkey": self.nkey,
                "jwt": jwt and jwt[0],
                "sig": base64.urlsafe_b64encode(signature).decode().rstrip("="),
            }
        return {key: value for key, value in fields.items() if value}


def read_seed(path: File) -> str:
    """Finds a user's private key in a file, whatever text stands around it."""
    if not (seed := re.search(r"\bSU[A-Z2-7]{56}\b", Path(path).read_text())):
        raise ValueError(f"{path} holds no user's seed")
    return seed[0]
