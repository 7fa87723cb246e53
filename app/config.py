"""Server configuration and per-visitor quotas."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class VisitorQuotas:
    """Resource limits on a Hugging Face Space."""

    max_upload_bytes: int = 150 * 1024**2
    max_photo_count: int = 300  # per import
    max_disk_bytes: int = 600 * 1024**2
    job_timeout_seconds: float = 600
    idle_timeout_seconds: float = 2 * 3600
    max_visitor_count: int = 50


@dataclass(frozen=True)
class ServerConfig:
    home_directory: Path  # the parent of new projects
    host: str = "127.0.0.1"
    public_hosts: tuple[str, ...] = ()  # additional accepted values of the Host header
    passwords: dict[str, str] = field(default_factory=dict)  # by user name; if not empty, login is required
    allowed_directories: tuple[Path, ...] = ()  # readable by authenticated users
    quotas: VisitorQuotas | None = None  # set only on a Space
    initial_project: Path | None = None


def is_loopback(host: str) -> bool:
    address = parse_ip_address(host)
    return address.is_loopback if address else host == "localhost"


def parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return None if `host` is not an IP address."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
