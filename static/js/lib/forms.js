// A double click must not send a plain form twice: the browser would show only the second answer.

const PATIENCE_MS = 5000; // then it can be sent again, since nothing tells that loading was stopped
const sentAt = new WeakMap();

export function sendOnce(event) {
  if (event.defaultPrevented) return;
  if (event.timeStamp - sentAt.get(event.target) < PATIENCE_MS) event.preventDefault();
  else sentAt.set(event.target, event.timeStamp);
}
