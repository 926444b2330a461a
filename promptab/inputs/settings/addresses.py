"""What an address leads to."""

import ipaddress
from urllib.parse import urlsplit


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    is_plain = address.isprintable() and " " not in address
    return has_host and is_plain and parts.scheme in ("http", "https")


def is_secure_within(address: str, domain: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(f".{domain}")
