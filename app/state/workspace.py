"""A user's projects, uploads and downloads, with path authorization and the disk quota."""

import itertools
import json
import shutil
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pathvalidate import sanitize_filename
from pydantic import TypeAdapter, ValidationError

import rapl

from ..config import VisitorQuotas
from .project_session import ProjectSession, compute_project_key
from .scheduler import JobScheduler

UPLOAD_PREFIX = "upload:"  # marks a path as relative to `Workspace.upload_directory`
_PATH_LIST = TypeAdapter(list[Path])


class Workspace:
    """The files that one user can access.

    Args:
        home_directory: the parent of new projects.
        temporary_directory: the parent of uploads and downloads.
        allowed_directories: the server directories that the user may read; None allows all.
    """

    def __init__(
        self,
        home_directory: Path,
        temporary_directory: Path,
        scheduler: JobScheduler,
        *,
        allowed_directories: tuple[Path, ...] | None,
        quotas: VisitorQuotas | None = None,
    ) -> None:
        self.home_directory = home_directory
        self.upload_directory = temporary_directory / "uploads"
        self.download_directory = temporary_directory / "downloads"
        self.allowed_directories = allowed_directories
        self.quotas = quotas
        self.default_session: ProjectSession | None = None  # used if the page's URL names no project
        self.damaged_directories: set[Path] = set()  # of the projects that failed to open
        self.last_access_time = time.monotonic()
        self._temporary_directory = temporary_directory
        self._scheduler = scheduler
        self._sessions: dict[str, ProjectSession] = {}
        self._lock = threading.RLock()
        self._recent_projects_path = home_directory / ".recent.json"

    def get_session(self, project_key: str | None) -> ProjectSession:
        """Return the session of an open project, or open the listed project that has `project_key`."""
        with self._lock:
            if project_key in self._sessions:
                return self._sessions[project_key]
            for directory in self.list_projects():
                if compute_project_key(directory) == project_key:
                    return self.open_project(directory)
        raise rapl.RaplError("No project is open. Open one, or load photos, under Photos.")

    def open_project(self, directory: Path, *, create: bool = False) -> ProjectSession:
        """Open the project and record it as the most recently used."""
        directory = directory.expanduser().resolve()
        project_key = compute_project_key(directory)
        with self._lock:
            if project_key not in self._sessions or create:
                self._sessions[project_key] = ProjectSession(self._load_project(directory, create), self._scheduler)
            recent_projects = list(map(str, dict.fromkeys([directory, *self.list_projects()])))
            with rapl.atomic_write_path(self._recent_projects_path) as temporary_path:
                temporary_path.write_text(json.dumps(recent_projects), encoding="utf-8")
            return self._sessions[project_key]

    @contextmanager
    def create_project(self, name: str) -> Iterator[ProjectSession]:
        """Create a project under a unique name. If the block raises, delete the project unless it has decisions."""
        self.check_quota()
        with self._lock:
            session = self.open_project(self._find_unused_directory(name), create=True)
        try:
            yield session
        except Exception:
            if not session.project.history():
                self._sessions.pop(session.key).project.close()
                shutil.rmtree(session.project.folder, ignore_errors=True)
            raise

    def unpack_project(self, archive_path: Path) -> ProjectSession:
        """Open a packed project under a unique name."""
        with zipfile.ZipFile(archive_path) as archive:
            self.check_quota(sum(entry.file_size for entry in archive.infolist()))
        with self._lock:
            rapl.unpack_project(archive_path, directory := self._find_unused_directory(archive_path.stem))
            return self.open_project(directory)

    def _find_unused_directory(self, name: str) -> Path:
        name = sanitize_filename(name.strip(), "_", max_len=80).lstrip(".") or "Leaves"
        names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
        return next(path for candidate in names if not (path := self.home_directory / candidate).exists())

    def list_projects(self) -> list[Path]:
        """Return the directories of the projects that the user can open, most recently used first."""
        recent_projects: list[Path] = []
        with suppress(OSError, ValidationError):
            recent_projects = _PATH_LIST.validate_json(self._recent_projects_path.read_bytes())
        directories = dict.fromkeys([*recent_projects, *sorted(self.home_directory.glob("*"))])
        default_directory = self.default_session and self.default_session.project.folder
        return [
            directory
            for directory in directories
            if (directory / rapl.PROJECT_FILE).is_file()
            and (directory == default_directory or self.can_open_project(directory))
        ]

    def restore_project(self, project_key: str | None) -> None:
        """Restore the project from its last backup if it has failed to open, and is still damaged."""
        with self._lock:
            for directory in [item for item in self.damaged_directories if compute_project_key(item) == project_key]:
                rapl.restore_project(directory)
                self.damaged_directories.remove(directory)

    def _load_project(self, directory: Path, create: bool) -> rapl.Project:
        try:
            with ExitStack() as stack:
                project = stack.enter_context(rapl.Project(directory, create=create))
                project.labels()
                stack.pop_all()
        except rapl.DamagedProjectError as error:
            self.damaged_directories.add(directory)
            raise rapl.DamagedProjectError(f"{error} Your projects, under Photos, offers its last backup.") from error
        return project

    def can_open_project(self, directory: Path) -> bool:
        """A project stores the paths that it reads, so a remote user may not open one that was part of an upload."""
        if self.allowed_directories is None or directory.parent == self.home_directory:
            return True
        is_allowed = any(map(directory.is_relative_to, self.allowed_directories))
        return is_allowed and not directory.is_relative_to(self.home_directory)

    def resolve_allowed_path(self, user_input: str) -> Path:
        """Resolve a server path or an `upload:` path. Raise RaplError if the user may not read it."""
        if not user_input.strip():
            raise rapl.RaplError("Choose a folder first.")
        if user_input.startswith(UPLOAD_PREFIX):
            relative_path = user_input.removeprefix(UPLOAD_PREFIX)
            if not rapl.is_safe_relative_path(relative_path):
                raise rapl.RaplError("That is not one of your uploads.")
            return self.upload_directory / relative_path
        path = Path(user_input.strip().strip('"')).expanduser().resolve()
        if self.allowed_directories is not None and not any(map(path.is_relative_to, self.allowed_directories)):
            raise rapl.RaplError("That place on the server is not open to you. Upload the photos instead.")
        return path

    def require_allowed_files(self, directory: Path, file_names: list[str]) -> None:
        """Raise RaplError if a symbolic link under `directory` leads to a file that the user may not read."""
        if self.allowed_directories is None or not directory.is_dir():
            return
        roots = (self.upload_directory.resolve(), *self.allowed_directories)
        for name in file_names:
            if not any(map((directory / name).resolve().is_relative_to, roots)):
                raise rapl.RaplError(f"{name} is a link to a place on the server that is not open to you.")

    def get_free_bytes(self) -> int:
        if not self.quotas:
            return rapl.limits.MAX_UNPACKED_BYTES
        used_bytes = get_directory_size(self.home_directory) + get_directory_size(self._temporary_directory)
        return self.quotas.max_disk_bytes - used_bytes

    def check_quota(self, required_bytes: int = 0) -> None:
        if self.quotas and self.get_free_bytes() <= required_bytes:
            limit_mb = self.quotas.max_disk_bytes // 1024**2
            raise rapl.RaplError(
                f"That would pass the {limit_mb} MB that a visitor gets. Run RAPL Studio on your own computer."
            )

    def close(self) -> None:
        for session in list(self._sessions.values()):
            session.close()


def get_directory_size(directory: Path) -> int:
    """Return the recursive size in bytes."""
    total_bytes = 0
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):  # a worker renamed its temporary file
            total_bytes += path.stat().st_size
    return total_bytes
