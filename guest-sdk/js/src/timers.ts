export interface Timer {
  readonly id: number;
  readonly delay: number;
  readonly repeats: boolean;
  /** It is undefined once the timer is cleared. */
  callback: (() => void) | undefined;
  deadline: number;
}

function isEarlier(a: Timer, b: Timer): boolean {
  return (a.deadline - b.deadline || a.id - b.id) < 0;
}

/**
 * Orders timers by deadline, and then by creation. A timer's delay starts when the script next blocks, so the order of
 * timers that are created together does not depend on the machine's speed, and they share one journalled clock reading.
 */
export class TimerQueue {
  #lastID = 0;
  #active = new Map<number, Timer>();
  #unscheduled: Timer[] = [];
  /** A binary min-heap. A cleared timer is removed when it reaches the root. */
  #heap: Timer[] = [];

  get isEmpty(): boolean {
    return this.#active.size === 0;
  }

  add(callback: () => void, delay: number, repeats: boolean): number {
    const timer = { id: ++this.#lastID, delay, repeats, callback, deadline: 0 };
    this.#active.set(timer.id, timer);
    this.#unscheduled.push(timer);
    return timer.id;
  }

  clear(id: number): void {
    const timer = this.#active.get(id);
    if (timer) timer.callback = undefined;
    this.#active.delete(id);
  }

  /** Schedules the new timers from `now`, and returns the earliest. The queue must not be empty. */
  findNext(now: number): Timer {
    for (const timer of this.#unscheduled) {
      timer.deadline = now + timer.delay;
      if (timer.callback) this.#push(timer);
    }
    this.#unscheduled.length = 0;
    while (!this.#heap[0].callback) this.#pop();
    return this.#heap[0];
  }

  /** Runs the timer that `findNext` returned. */
  fireNext(): void {
    const timer = this.#pop();
    const callback = timer.callback;
    if (timer.repeats) this.#unscheduled.push(timer);
    else this.clear(timer.id);
    callback?.();
  }

  #push(timer: Timer): void {
    const heap = this.#heap;
    let index = heap.length;
    for (; index > 0 && isEarlier(timer, heap[(index - 1) >> 1]); index = (index - 1) >> 1) heap[index] = heap[(index - 1) >> 1];
    heap[index] = timer;
  }

  #pop(): Timer {
    const heap = this.#heap;
    const root = heap[0];
    const last = heap.pop() as Timer;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1], heap[child])) child++;
      if (isEarlier(last, heap[child])) break;
      heap[index] = heap[child];
      index = child;
    }
    if (heap.length > 0) heap[index] = last;
    return root;
  }
}
