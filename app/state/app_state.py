"""Server-wide state: one shared workspace or, on a Space, one expiring workspace per visitor."""

import getpass
import logging
import shutil
import tempfile
import threading
import time
from pathlib import Path

import rapl

from ..config import ServerConfig, VisitorQuotas
from ..hf_space import prepare_demo_template
from .heatmap_pool import HeatmapProcessPool
from .scheduler import JobScheduler
from .workspace import Workspace

_SHARED_WORKSPACE_ID = ""
_IDLE_TIMEOUT_AT_CAPACITY_SECONDS = 600


class AppState:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.scheduler = JobScheduler(config.quotas.job_timeout_seconds if config.quotas else None)
        self.heatmap_pool = HeatmapProcessPool()
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="rapl-studio-", ignore_cleanup_errors=True)
        self._temporary_root = Path(self._temporary_directory.name).resolve()
        self._workspaces: dict[str, Workspace] = {}
        self._lock = threading.Lock()
        if config.quotas:
            self._demo_template = prepare_demo_template(config.home_directory)
            threading.Thread(target=self._run_maintenance_loop, args=[config.quotas], daemon=True).start()
        else:
            workspace = Workspace(
                config.home_directory,
                self._temporary_root,
                self.scheduler,
                allowed_directories=config.allowed_directories if config.passwords else None,
            )
            if config.initial_project:
                workspace.default_session = workspace.open_project(config.initial_project)
            self._workspaces[_SHARED_WORKSPACE_ID] = workspace

    def get_workspace(self, user_id: str | None) -> Workspace:
        """Return the user's workspace. On a Space, create it if necessary and reset its idle timer."""
        quotas = self.config.quotas
        if not quotas:
            return self._workspaces[_SHARED_WORKSPACE_ID]
        if user_id is None:
            raise rapl.RaplError(
                "This page needs a cookie to tell visitors apart. Allow it, or open the Space in its own tab."
            )
        with self._lock:
            if user_id not in self._workspaces:
                self._workspaces[user_id] = self._create_visitor_workspace(user_id, quotas)
            self._workspaces[user_id].last_access_time = time.monotonic()
            return self._workspaces[user_id]

    def get_reviewer_name(self, user_id: str | None) -> str:
        """Return the name for the decision log: the login, or else the operating-system user."""
        return "visitor" if self.config.quotas else user_id or getpass.getuser()

    def close(self) -> None:
        self.heatmap_pool.close()
        for workspace in list(self._workspaces.values()):
            workspace.close()
        self._temporary_directory.cleanup()

    def _create_visitor_workspace(self, user_id: str, quotas: VisitorQuotas) -> Workspace:
        if len(self._workspaces) >= quotas.max_visitor_count:
            self._evict_idle_workspaces(_IDLE_TIMEOUT_AT_CAPACITY_SECONDS)
        if len(self._workspaces) >= quotas.max_visitor_count:
            raise rapl.RaplError("This Space is full just now. Please come back in a few minutes.")
        root = self._temporary_root / user_id
        workspace = Workspace(root / "projects", root / "temp", self.scheduler, allowed_directories=(), quotas=quotas)
        demo_directory = shutil.copytree(self._demo_template, workspace.home_directory / "Demo", dirs_exist_ok=True)
        workspace.default_session = workspace.open_project(demo_directory)
        return workspace

    def _evict_idle_workspaces(self, idle_timeout_seconds: float) -> None:
        for user_id, workspace in list(self._workspaces.items()):
            if time.monotonic() - workspace.last_access_time > idle_timeout_seconds:
                self._workspaces.pop(user_id).close()
                shutil.rmtree(self._temporary_root / user_id, ignore_errors=True)

    def _run_maintenance_loop(self, quotas: VisitorQuotas) -> None:
        while True:
            time.sleep(0.5)
            try:
                self.scheduler.process_queue()
                with self._lock:
                    self._evict_idle_workspaces(quotas.idle_timeout_seconds)
            except Exception:  # an error in one visitor's project must not stop the loop
                logging.getLogger(__name__).exception("Processing the job queue or evicting workspaces failed")
