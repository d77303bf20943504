"""Keeping other users of the machine, and other pages in the browser, away from the data."""

import secrets
from collections.abc import Iterable
from typing import Any

from werkzeug import Request
from werkzeug.exceptions import Forbidden
from werkzeug.utils import redirect

LOOPBACK_ADDRESS = "127.0.0.1"
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:;"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """WSGI middleware that serves `application` under the path ``/token/``, and nothing else.

    A cookie would reach every other server on this host, so the token is in the path. The browser
    is started with `launch_token`, which works once, because a command line is visible to all users.
    """

    def __init__(self, application: Any) -> None:
        self._application = application
        self.token = secrets.token_urlsafe(24)
        self.launch_token: str | None = secrets.token_urlsafe(24)

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        first_component, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
        response: Any = self._application
        if not _is_own_request(request):
            response = Forbidden(
                f"Open this server as {LOOPBACK_ADDRESS} or localhost, and from no other page."
            )
        elif _is_equal(first_component, self.token) and slash:
            environ["SCRIPT_NAME"], environ["PATH_INFO"] = f"/{self.token}", f"/{rest}"
        elif _is_equal(first_component, self.token):
            response = redirect(f"/{self.token}/")
        elif _is_equal(first_component, self.launch_token):
            response, self.launch_token = redirect(f"/{self.token}/"), None
        else:
            response = Forbidden(
                "Open the address that segment serve printed. It changes with each start."
            )
        return response(environ, start_response)  # type: ignore[no-any-return]


def _is_own_request(request: Request) -> bool:
    """Check Host, which DNS rebinding cannot forge, and Origin. An SSH tunnel may change the port."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    name, _, port = host.partition(":")
    is_loopback = name in (LOOPBACK_ADDRESS, "localhost") and (port.isdecimal() or not port)
    return is_loopback and origin in (None, f"http://{host}")


def _is_equal(text: str, token: str | None) -> bool:
    return token is not None and secrets.compare_digest(text.encode(), token.encode())
