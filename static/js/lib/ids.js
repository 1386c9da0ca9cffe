// An id such as the server makes. A write that brings its own can be sent twice and happens once.
export function newId() {
  const bytes = [...crypto.getRandomValues(new Uint8Array(12))];
  return bytes.map((byte) => "abcdefghijklmnopqrstuvwxyz234567"[byte % 32]).join("");
}
