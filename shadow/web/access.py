"""Who may read and who may write, and how a browser proves it."""

import hmac
import ipaddress
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from shadow.config import Settings
from shadow.config.secrets import Secret
from shadow.errors import InputError

SHORTEST_TOKEN = 16
SESSION_SECONDS = 12 * 3600
MOST_SESSIONS = 10_000


@dataclass
class Session:
    until: float
    token: str = field(repr=False)
    """The one that it began with. A session ends when the token changes."""
    name: str = ""
    """What was last typed for the record, so that the next form has it filled in."""
    news: list[str] = field(default_factory=list)
    """What the last write did. The next page shows it, once."""


@dataclass(frozen=True)
class Access:
    secret: Secret
    open_to_read: bool
    """No token is set, so the server is on loopback and `secret` is one that it made for writes."""
    hosts: frozenset[str]
    may_decide: bool
    """Whether the token's holders may promote, roll back and draw a sample."""
    # Kept here and not in the cookie, so that signing out ends every copy of that.
    _sessions: dict[str, Session] = field(default_factory=dict, repr=False)

    def is_token(self, candidate: str) -> bool:
        return _same(candidate.strip(), self._token())

    def sign_in(self, now: float) -> str:
        """Begin a session, and give its cookie's value."""
        for oldest in list(self._sessions)[: 1 - MOST_SESSIONS]:
            self.sign_out(oldest)
        cookie = secrets.token_hex(32)
        self._sessions[cookie] = Session(now + SESSION_SECONDS, self._token())
        return cookie

    def sign_out(self, cookie: str) -> None:
        self._sessions.pop(cookie, None)

    def session(self, cookie: str, now: float) -> Session | None:
        token, session = self._token(), self._sessions.get(cookie)
        return session if session and now < session.until and session.token == token else None

    def answers_to(self, host: str) -> bool:
        """Check the Host header against DNS rebinding. With a token set, the other site's lack of a cookie does it."""
        name = (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()
        return not self.open_to_read or is_loopback(name) or name in self.hosts

    def _token(self) -> str:
        token = self.secret.get_secret_value().strip()
        if len(token) < SHORTEST_TOKEN:
            raise InputError(
                f"server.token needs {SHORTEST_TOKEN} characters or more. `openssl rand -hex 24` makes one."
            )
        return token


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def token_path(settings: Settings) -> Path:
    return settings.data_dir / "server-token"


def access_for(settings: Settings) -> Access:
    """Raises InputError if the server would be open to other machines without a token."""
    server = settings.server
    if server.token is None and not is_loopback(server.host):
        raise InputError(
            f"On {server.host} the server is open to other machines, so it needs a token. "
            "Set server.token, or SHADOW_SERVER__TOKEN."
        )
    hosts = frozenset(name.lower() for name in server.allowed_hosts)
    # A token in the settings goes to every reader, Prometheus too. Who can read a generated one can run the commands.
    may_decide = server.token is None if server.decisions is None else server.decisions
    access = Access(server.token or _generated_token(token_path(settings)), server.token is None, hosts, may_decide)
    access.is_token("")  # Fails now on a token that cannot be read or is too short.
    return access


def _generated_token(path: Path) -> Secret:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if not file.tell():
            file.write(secrets.token_hex(24) + "\n")
    return Secret(file=path)


def _same(candidate: str, expected: str) -> bool:
    return hmac.compare_digest(candidate.encode(errors="replace"), expected.encode())
