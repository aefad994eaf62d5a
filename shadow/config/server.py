"""The `[server]` section."""

from pydantic import Field

from shadow.config.secrets import Secret
from shadow.config.section import Section


class Server(Section):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8050, ge=0, le=65535)
    token: Secret | None = None
    """With one, every request needs it. Without, the server listens only on loopback and makes one for writes."""
    allowed_hosts: tuple[str, ...] = ()
    """Names besides localhost that a server without a token answers to, for a proxy that does the signing in."""
    decisions: bool | None = None
    """Whether the dashboard may promote, roll back and draw a sample. By default it may unless `token` is set."""
