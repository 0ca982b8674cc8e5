"""Where the gateway listens, and who may call it."""

import ipaddress
import re
import socket

from newsreel.errors import InputError

_ENDPOINTS = ("events", "recommend", "healthz", "readyz", "metrics", "openapi.json")


def reserve(host: str, port: int, token: str | None) -> socket.socket:
    """Bind the port without opening it, so that a wrong call fails before anything has been started."""
    if token and (not re.fullmatch(r"[\w~=+-][\w.~=+-]*", token, re.ASCII) or token in _ENDPOINTS):
        raise InputError(
            "the token goes in a URL's path, so it may hold only letters, digits and . _ ~ = + -"
        )
    try:
        # Most clients reach "localhost" over IPv4.
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host!r}: {error}") from error
    if not token and not ipaddress.ip_address(address[0]).is_loopback:
        raise InputError(
            f"--host {host} can be reached from other machines, so it needs --token or NEWSREEL_TOKEN"
        )
    listener = socket.socket(family)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"
