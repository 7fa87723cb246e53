"""Keep a run's record current while it trains."""

import time

from ...settings import TrainingSettings
from ...storage.runs import Run, save_run
from ...storage.store import ProjectStore

MAX_CURVE_POINTS = 300
SAVE_INTERVAL_SECONDS = 1.0


class RunMetricsLogger:
    def __init__(self, store: ProjectStore, run: Run) -> None:
        self._store, self._run = store, run
        self._save_deadline, self._step_interval = 0.0, 1

    def log_losses(self, step: int, losses: dict[str, float]) -> None:
        """Append to the curves, halving their resolution as they grow. After a resume, later points are dropped."""
        for name, value in losses.items():
            curve = [point for point in self._run.curves.get(name, []) if point[0] < step]
            if len(curve) < 2 or step - curve[-1][0] >= self._step_interval:
                curve.append((step, round(value, 4)))
            if len(curve) > MAX_CURVE_POINTS:
                curve, self._step_interval = curve[::2], curve[2][0] - curve[0][0]
            self._run.curves[name] = curve
        if time.monotonic() > self._save_deadline:
            save_run(self._store, self._run)
            self._save_deadline = time.monotonic() + SAVE_INTERVAL_SECONDS

    def log_retry(self, settings: TrainingSettings, message: str) -> None:
        self._run.settings, self._run.message = settings.model_dump(mode="json"), message
        save_run(self._store, self._run)
