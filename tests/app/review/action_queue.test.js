import assert from "node:assert/strict";
import { test } from "node:test";
import { ActionQueue } from "../../../app/static/review/action_queue.js";

function createQueue() {
  const errors = [];
  const queue = new ActionQueue({
    onError: (error, discardedCount) => errors.push([error.message, discardedCount]),
    onBusyChange: () => {},
  });
  return { queue, errors };
}

test("a task starts after its predecessor has finished", async () => {
  const { queue } = createQueue();
  const { promise, resolve } = Promise.withResolvers();
  const events = [];
  queue.enqueue(async () => events.push(await promise));
  const lastTask = queue.enqueue(() => events.push("second"));
  assert.equal(queue.isBusy, true);
  setTimeout(resolve, 10, "first");
  await lastTask;
  assert.deepEqual(events, ["first", "second"]);
  assert.equal(queue.isBusy, false);
});

test("a failure discards the queued tasks, but not later ones", async () => {
  const { queue, errors } = createQueue();
  const events = [];
  queue.enqueue(() => Promise.reject(new Error("refused")));
  queue.enqueue(() => events.push("discarded"));
  await queue.enqueue(() => events.push("discarded"));
  await queue.enqueue(() => events.push("later"));
  assert.deepEqual(errors, [["refused", 2]]);
  assert.deepEqual(events, ["later"]);
});
