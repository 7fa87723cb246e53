/**
 * Runs asynchronous tasks one at a time, so that each sees the view that its predecessor produced.
 * A failure discards the tasks queued behind it: they were meant for a view that was never reached.
 */
export class ActionQueue {
  #tail = Promise.resolve();
  #pendingCount = 0;
  #failureCount = 0;
  #onError;
  #onBusyChange;

  /** `onError` receives the error and the number of discarded tasks. `onBusyChange` receives `isBusy`. */
  constructor({ onError, onBusyChange }) {
    this.#onError = onError;
    this.#onBusyChange = onBusyChange;
  }

  get isBusy() {
    return this.#pendingCount > 0;
  }

  /** Returns a promise that resolves when `task` has finished, failed or been discarded. */
  enqueue(task) {
    const failureCountAtEnqueue = this.#failureCount;
    this.#pendingCount++;
    this.#tail = this.#tail
      .then(() => this.#failureCount === failureCountAtEnqueue && task())
      .catch((error) => {
        this.#failureCount++;
        this.#onError(error, this.#pendingCount - 1);
      })
      .finally(() => {
        this.#pendingCount--;
        this.#onBusyChange(this.isBusy);
      });
    this.#onBusyChange(true);
    return this.#tail;
  }
}
